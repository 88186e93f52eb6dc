"""What ops and support do to a realm, beside its workers."""
