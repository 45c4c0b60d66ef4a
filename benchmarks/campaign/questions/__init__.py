"""Questions to a fitted model, whose answers are judged by `predict` alone."""
