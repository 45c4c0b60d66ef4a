"""The kernel of a GAM: its coordinates, their scales, and its centres."""
