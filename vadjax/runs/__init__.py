"""Choosing footage, training on it, and the folder that holds the result."""
