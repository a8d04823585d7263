"""The caches and workers that answer many tests on one table."""
