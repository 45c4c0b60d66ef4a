"""From data and knowledge to a checked model."""
