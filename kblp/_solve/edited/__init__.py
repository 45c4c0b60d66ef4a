"""Solving a program that the user has edited, which no longer has kblp's structure."""
