"""How soon answers come: ``python -m benchmarks.questions.speed``. Run nothing beside it."""

import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

import kblp
from benchmarks.accuracy.page import publish
from benchmarks.questions import PAGE

ROUNDS = 15  # in each of which both sides of a ratio are timed
CALLS = 100  # of a quick function, in one round
NAMES = [f"x{k}" for k in range(1, 11)]
RULES = ["increasing(x10)", "f >= 0"]
REGIONS = {
    "the whole domain": None,
    "x1 + x3 ≤ 0.5": "x1 + x3 <= 0.5",
    "all ten add up to at most 4": f"{' + '.join(NAMES)} <= 4",
}


def in_groups(x):
    """Three pairs, a triple and a lone feature."""
    pairs = np.sin(np.pi * x[0] * x[1]) + np.sin(5 * x[2]) * x[3] + x[4] * np.cos(4 * x[5])
    return 2 + pairs + 3 * x[6] * x[7] * np.sin(3 * x[8]) + x[9]


def all_together(x):
    return np.sin(x[:6].sum(axis=0) * x[6])


def table(truth, rows, noise):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((rows, len(NAMES))), columns=NAMES)
    return X, truth(X.to_numpy().T) + rng.normal(0, noise, rows)


def medians(*calls, number=1):
    """Time some calls in turn, and return the median seconds of each."""
    rounds = [
        [timeit.timeit(call, number=number) / number for call in calls] for _ in range(ROUNDS)
    ]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def at_one_point(model, X, y):
    boosting = HistGradientBoostingRegressor().fit(X.to_numpy(), y)
    row = X.to_numpy()[:1]
    calls = partial(model, row[0]), partial(model.gradient, row[0]), partial(boosting.predict, row)
    own, gradient, peer = medians(*calls, number=CALLS)
    return {
        "`model(x)`, µs": f"{1e6 * own:.0f}",
        "over boosting's": f"{own / peer:.2f}",
        "`gradient`, µs": f"{1e6 * gradient:.0f}",
    }


def from_the_shell(model, X, folder):
    """Both sides start from cached bytecode, as they do after ``pip install``."""
    model.save(folder / "model.json")
    X[:20].to_csv(folder / "rows.csv", index=False)
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder)}
    run = partial(subprocess.run, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
    own, peer = medians(
        partial(run, [Path(sys.executable).with_name("kblp"), "predict", "model.json", "rows.csv"]),
        partial(run, [sys.executable, "-c", "import numpy, pandas"]),
    )
    return {"`kblp predict`, s": f"{own:.2f}", "over the imports": f"{own / peer:.2f}"}


def optimised(model, where):
    row = {}
    for name, search in {"minimum": model.minimize, "maximum": model.maximize}.items():
        (seconds,) = medians(partial(search, where))
        row[name] = f"{search(where).status} in {seconds:.2f} s"
    return row


def main():
    X, y = table(in_groups, 2000, 0.1)
    smooth = table(all_together, 500, 0.01)
    cases = {
        "GAM under two rules": (kblp.KnowledgeGAM(RULES).fit(X, y), X, y),
        "GAM of two classes": (kblp.KnowledgeGAMClassifier().fit(X, y > y.mean()), X, y),
        "GAM with a kernel": (kblp.KnowledgeGAM().fit(*smooth), *smooth),
        "kernel model": (kblp.KnowledgeRegressor().fit(*smooth), *smooth),
    }
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, (estimator, own_X, own_y) in cases.items():
            model = estimator.model_
            print(repr(model), flush=True)
            rows[name] = at_one_point(model, own_X, own_y)
            rows[name] |= from_the_shell(model, own_X, Path(folder))
    publish("speed", rows, PAGE)
    model = cases["GAM under two rules"][0].model_
    publish("groups", {name: optimised(model, where) for name, where in REGIONS.items()}, PAGE)


if __name__ == "__main__":
    main()
