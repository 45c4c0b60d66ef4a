"""What it costs to miss a row, and what a prediction means: one module for each family."""

# The families that `KnowledgeGAM` takes by name. Each module loads on first use, so that the
# command line can list them without waiting for NumPy.
FAMILIES = {
    "gaussian": "kblp._families.gaussian:Normal",
    "binomial": "kblp._families.binomial:Binomial",
    "poisson": "kblp._families.poisson:Poisson",
    "gamma": "kblp._families.gamma:Gamma",
    "tweedie": "kblp._families.tweedie:Tweedie",
}
