"""Which points does f break a claim at, and by how much at most?"""
