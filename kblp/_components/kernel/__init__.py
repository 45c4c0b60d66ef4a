"""Sums of kernel functions."""
