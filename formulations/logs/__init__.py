"""Logs and tables as users have them. DuckDB parses; these modules decide what it is to parse, and what that means."""
