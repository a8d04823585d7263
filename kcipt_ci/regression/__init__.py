"""Regression of one column on a conditioning set. Arrays only.

Here and in `citest`, a matrix is features × observations. "Rows" in prose are the table's: the observations.
Start at `smoother`, which states the model.
"""
