"""Timing back ends on the same problems."""
