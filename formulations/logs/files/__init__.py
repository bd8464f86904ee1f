"""From the bytes of a file to a table of text, which DuckDB parses. Nothing here knows what a column means."""
