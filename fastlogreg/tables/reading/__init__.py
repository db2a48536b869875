"""The steps behind `tables.files`: open a file, find its table, type its columns, scan it."""
