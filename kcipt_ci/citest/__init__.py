"""The test of conditional independence. Arrays only: no host and no files."""
