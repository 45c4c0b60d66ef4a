"""Sums of spline curves and surfaces."""
