"""KnowledgeGAM beside a Gaussian process, on the borehole function (Morris et al., 1993)."""

import warnings

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

import kblp
from benchmarks.accuracy import page

RUNS = 80
TEST_RUNS = 2000
DESIGNS = 20
RANGES = {
    "rw": (0.05, 0.15),
    "r": (100, 50_000),
    "Tu": (63_070, 115_600),
    "Hu": (990, 1110),
    "Tl": (63.1, 116),
    "Hl": (700, 820),
    "L": (1120, 1680),
    "Kw": (9855, 12_045),
}


def borehole_runs(seed, count):
    """Return random inputs, and the flow of water through a borehole at each."""
    low, high = np.transpose(list(RANGES.values()))
    X = pd.DataFrame(np.random.default_rng(seed).uniform(low, high, (count, 8)), columns=RANGES)
    log = np.log(X.r / X.rw)
    resistance = 1 + 2 * X.L * X.Tu / (log * X.rw**2 * X.Kw) + X.Tu / X.Tl
    return X, (2 * np.pi * X.Tu * (X.Hu - X.Hl) / (log * resistance)).to_numpy()


def process_predictions(X, y):
    """Fit a Gaussian process with a length for each input to the first runs; predict the others."""
    U = (X - X.min()) / (X.max() - X.min())
    kernel = 1.0 * RBF(np.ones(8)) + WhiteKernel(1e-6, (1e-10, 1))
    process = GaussianProcessRegressor(
        kernel, normalize_y=True, n_restarts_optimizer=2, random_state=0
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # an input of no effect has its length at the upper bound
        return process.fit(U[:RUNS], y[:RUNS]).predict(U[RUNS:])


def measure(seed):
    X, y = borehole_runs(seed, RUNS + TEST_RUNS)
    gam = kblp.KnowledgeGAM().fit(X[:RUNS], y[:RUNS])
    low, high = gam.predict_interval(X[RUNS:]).T
    truth = y[RUNS:]
    own = np.sqrt(np.mean((gam.predict(X[RUNS:]) - truth) ** 2))
    peer = np.sqrt(np.mean((process_predictions(X, y) - truth) ** 2))
    return {
        "the GAM's RMSE": own,
        "the process's RMSE": peer,
        "their ratio": own / peer,
        "share within the GAM's 90% intervals": np.mean((low <= truth) & (truth <= high)),
    }


def main():
    found = pd.DataFrame(map(measure, range(DESIGNS))).agg(["mean", "min", "max"])
    rows = found.rename({"min": "least", "max": "greatest"}).map("{:.2f}".format).to_dict()
    page.publish("simulator", rows)


if __name__ == "__main__":
    main()
