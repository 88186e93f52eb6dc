"""CSV, as spreadsheets and people write it."""
