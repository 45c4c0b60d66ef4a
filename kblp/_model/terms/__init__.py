"""A GAM term by term: each one's effect on some rows, its importance, and its look-up table."""
