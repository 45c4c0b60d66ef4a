"""Wide, untidy tables, whose rules are judged through `predict` alone."""
