"""Choosing a basis and its prices from the data."""
