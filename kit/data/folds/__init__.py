"""Fold assignments, and how to make them like the test set."""
