"""Graphs with marked edges. No data, and no tests of independence."""
