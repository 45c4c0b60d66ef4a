"""scikit-learn estimators: a thin layer over `Problem` that chooses its settings."""
