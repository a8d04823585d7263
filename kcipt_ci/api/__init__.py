"""The public calls that return a graph, and the results that they return."""
