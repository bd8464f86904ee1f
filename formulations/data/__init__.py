"""Checked arrays, tables and values with units, limits on input, and safe writing."""
