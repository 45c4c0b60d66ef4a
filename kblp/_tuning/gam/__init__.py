"""Sums of spline curves, pairs and triples that tune themselves."""
