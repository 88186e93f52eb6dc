"""The fold: state and entries in, new state and announcements out. It knows no storage."""
