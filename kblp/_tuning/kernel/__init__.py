"""The estimators whose f is a sum of kernel functions."""
