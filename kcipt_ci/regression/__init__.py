"""Regression of one column on a conditioning set. Arrays only."""
