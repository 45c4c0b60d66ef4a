"""Cell effects: one shrunken number for each cell of a table of one to three features."""
