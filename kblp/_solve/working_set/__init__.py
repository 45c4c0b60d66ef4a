"""Solve a large program through a sequence of small ones."""
