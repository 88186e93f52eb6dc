"""History beyond Redis's live state: archives, offloading, and staged generations."""
