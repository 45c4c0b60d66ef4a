"""Small problems in extreme units, whose optimum is found again from outside."""
