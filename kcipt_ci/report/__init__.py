"""A search's outcome as tables, files and pictures."""
