"""Intervals and checks of rules: ``python -m benchmarks.accuracy.certainty DATA_FOLDER``.

It rewrites the tables of docs/answers.md.
"""

import argparse
import math
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

import kblp
from benchmarks.accuracy import real
from benchmarks.accuracy.methods import boosting, gam
from benchmarks.accuracy.page import PAGE, publish

LEVEL, ALARM = 0.9, 0.05
PEER_SPLITS = 3  # the peer takes several times as long
CALIBRATION = 0.25  # of the training rows, for split conformal
DRAWS = 30
TRUTHS = {
    "flat": lambda a, b: np.sin(4 * b),
    "flat, then rising": lambda a, b: 3 * np.maximum(a - 0.5, 0) + b,
    "a step": lambda a, b: 1.5 * special.expit(25 * (a - 0.4)) + b**2,
    "a product": lambda a, b: 2 * np.sqrt(a) * b,
}


def covered(ends, values):
    return np.mean((ends[:, 0] <= values) & (values <= ends[:, 1]))


def conformal(split):
    """Return split conformal intervals round tuned boosting, at the test rows."""
    X, y = split.data.numbers, split.data.y.to_numpy()
    held = max(round(CALIBRATION * len(split.train)), math.ceil(LEVEL / (1 - LEVEL) - 1e-9))
    calibration, train = np.split(np.random.default_rng(0).permutation(split.train), [held])
    fitted = boosting(split).fit(X.iloc[train], y[train])
    errors = np.sort(np.abs(y[calibration] - fitted.predict(X.iloc[calibration])))
    reach = errors[math.ceil(LEVEL * (held + 1) - 1e-9) - 1]
    return fitted.predict(X.iloc[split.test])[:, None] + [-reach, reach]


def intervals(split, with_peer):
    X, y = split.data.X, split.data.y
    warnings.simplefilter("ignore")
    fitted = gam(split).fit(X.iloc[split.train], y.iloc[split.train])
    ends = {"own": fitted.predict_interval(X.iloc[split.test], LEVEL)}
    ends |= {"peer": conformal(split)} if with_peer else {}
    found = {f"{who} coverage": covered(e, y.to_numpy()[split.test]) for who, e in ends.items()}
    return found | {f"{who} width": np.diff(e).mean() for who, e in ends.items()}


def real_case(splits, parallel):
    jobs = (delayed(intervals)(split, k < PEER_SPLITS) for k, split in enumerate(splits))
    found = pd.DataFrame(parallel(jobs))
    both = found.dropna().mean()
    return {
        "coverage": f"{found['own coverage'].mean():.1%}",
        "conformal's coverage": f"{both['peer coverage']:.1%}",
        "width over conformal's": f"{both['own width'] / both['peer width']:.2f}",
    }


def simulated(truth, rows, seed, reverse):
    """Return the band's coverage, and whether ``increasing(a)`` is called contradicted."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows + 500, 3)), columns=["a", "b", "useless"])
    mean = TRUTHS[truth](1 - X.a if reverse else X.a, X.b).to_numpy()
    fitted = kblp.KnowledgeGAM("increasing(a)").fit(
        X[:rows], mean[:rows] + rng.normal(0, 0.3, rows)
    )
    band = fitted.predict_interval(X[rows:], LEVEL, kind="mean")
    return covered(band, mean[rows:]), fitted.check_rules()[0].p_value <= ALARM


def simulated_case(truth, rows, parallel):
    def means(draws, reverse):
        jobs = (delayed(simulated)(truth, rows, seed, reverse) for seed in range(draws))
        return np.mean(parallel(jobs), axis=0)

    coverage, alarms = means(DRAWS, reverse=False)
    caught = "" if truth == "flat" else f"{means(DRAWS // 3, reverse=True)[1]:.0%}"
    return {"band's coverage": f"{coverage:.1%}", "false alarms": f"{alarms:.1%}", "caught": caught}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="without it, only the simulations run")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments, page = parser.parse_args(), PAGE.with_name("answers.md")
    with Parallel(arguments.jobs) as parallel:
        cases = ((truth, rows) for truth in TRUTHS for rows in (50, 300))
        rows = {f"{t}, {n} rows": simulated_case(t, n, parallel) for t, n in cases}
        publish("simulated", rows, page)
        if arguments.folder:
            splits = {
                name: list(islice(case(arguments.folder), 20)) for name, case in real.CASES.items()
            }
            regressions = {name: own for name, own in splits.items() if own[0].metric != "log loss"}
            rows = {name: real_case(own, parallel) for name, own in regressions.items()}
            publish("intervals", rows, page)


if __name__ == "__main__":
    main()
