"""From tests to a graph: a skeleton, then its orientation."""
