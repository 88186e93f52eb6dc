"""Pages, the console and the JSON API: parse, call, show."""
