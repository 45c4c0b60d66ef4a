"""Solving the LP, and checking the answer."""
