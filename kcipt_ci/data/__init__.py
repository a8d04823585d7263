"""A user's table becomes arrays, with the doubts about it."""
