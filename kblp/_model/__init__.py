"""A fitted function, and what can be done with it."""
