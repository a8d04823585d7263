"""The public calls that return a graph: each validates, runs the steps and returns a value."""
