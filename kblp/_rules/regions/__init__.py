"""The set of points at which a statement applies."""
