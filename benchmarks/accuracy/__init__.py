"""Held-out error of kblp and its peers. docs/accuracy.md says how to run it."""
