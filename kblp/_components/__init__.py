"""A function is a sum of components. Only this package knows their kinds."""
