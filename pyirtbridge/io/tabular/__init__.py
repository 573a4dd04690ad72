"""Any table, in any container: finding it, reading its cells, and writing one. It knows no kind of content."""
