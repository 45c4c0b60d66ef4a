"""Seeded random problems, judged by code that shares nothing with kblp. See docs/trust.md."""
