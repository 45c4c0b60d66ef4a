"""What f is made of. Each kind of basis owns its values, derivatives, bounds and JSON."""
