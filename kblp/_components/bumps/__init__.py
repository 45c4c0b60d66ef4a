"""The kernel of a GAM."""
