"""What `predict` makes of f: it is continued, cut off, held to the rules, and unlinked."""
