"""Reports: one page that works offline, with its figures, tables and plans as files beside it."""
