"""Scores of a variable given its parents, and the search for the DAG with the highest total."""
