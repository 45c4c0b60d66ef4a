"""General linear programs, and the solvers and files that take them."""
