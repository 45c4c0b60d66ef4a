"""Questions to a fitted model: any claim, the best point, and the inverse."""
