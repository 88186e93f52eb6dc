"""Tables as spreadsheets and people write them, in CSV, a workbook or a JSON list."""
