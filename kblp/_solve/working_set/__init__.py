"""The rows and columns of a program that one round of the cutting-plane loop solves on."""
