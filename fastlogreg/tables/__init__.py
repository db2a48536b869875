"""From a file or data frame, and a formula, to a table of numbers."""
