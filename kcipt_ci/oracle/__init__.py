"""Tables, and the caches and workers that answer many tests on one."""
