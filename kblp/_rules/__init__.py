"""What the user knows: statements, their text, and their regions."""
