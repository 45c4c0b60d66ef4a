"""Solvers for a program whose rows are all in memory."""
