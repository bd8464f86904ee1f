"""Results as blocks: sentences, tables and charts, each built once for every format."""
