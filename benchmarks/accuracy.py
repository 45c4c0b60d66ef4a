"""Held-out error of kblp and its peers: ``python -m benchmarks.accuracy DATA_FOLDER``.

It rewrites the tables in docs/accuracy.md. Every method is tuned by the same five shuffled folds
of its training rows, and runs on one core.
"""

import argparse
import re
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

import kblp

PAGE = Path(__file__).parents[1] / "docs" / "accuracy.md"
DRAWS, FEWEST_ROWS, MOST_ROWS = 20, 30, 60
MAX_TEST_ROWS = 2000
PROBES, FRESH_POINTS = 2000, 1_000_000
STEP = 0.02  # of a feature's range: how far apart the points are that judge a slope or a bend
SLOPE_STEP = 1e-4  # of a standard deviation: short enough to measure a derivative
BROKEN = 1e-4  # of y's standard deviation

Predict = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class DataSet:
    """A table and what is known about it. The knowledge holds on the box round all of X."""

    X: pd.DataFrame
    y: pd.Series
    slopes: dict[str, int]  # +1 for increasing, -1 for decreasing
    bends: dict[str, int]  # +1 for convex, -1 for concave
    positive: bool = False
    below: str | None = None  # a feature that f never exceeds

    @property
    def rules(self) -> list[str]:
        return [
            *(f"{'increasing' if s > 0 else 'decreasing'}({x})" for x, s in self.slopes.items()),
            *(f"{'convex' if s > 0 else 'concave'}({x})" for x, s in self.bends.items()),
            *["f >= 0"] * self.positive,
            *[f"f <= {self.below}"] * (self.below is not None),
        ]

    @property
    def domain(self) -> Any:
        return np.column_stack([self.X.min(), self.X.max()])


@dataclass(frozen=True)
class Split:
    """The rows to train on and to test on."""

    data: DataSet
    train: Any
    test: Any
    squared: bool = False  # report MSE, not RMSE


def auto_mpg(folder: Path) -> Split:
    train, test = (
        pd.read_csv(folder / f"auto_mpg_{part}.csv", index_col=0) for part in ("train", "test")
    )
    X = pd.concat([train, test], ignore_index=True)
    y, slopes = X.pop("MPG"), dict.fromkeys(["Displacement", "Horsepower", "Weight"], -1)
    rows = np.split(np.arange(len(y)), [len(train)])
    return Split(DataSet(X, y, slopes, {}), *rows, squared=True)


def read(path: Path, target: str) -> tuple[pd.DataFrame, pd.Series]:
    X = pd.read_csv(path).drop(columns="Data.point", errors="ignore")
    return X, X.pop(target)


def yacht(folder: Path) -> DataSet:
    X, y = read(folder / "yacht.csv", "resistance")
    return DataSet(X, y, {"froude": 1}, {"froude": 1}, positive=True)


def engel(folder: Path) -> DataSet:
    X, y = read(folder / "engel.csv", "foodexp")
    return DataSet(X, y, {"income": 1}, {"income": -1}, positive=True, below="income")


def wind(folder: Path) -> DataSet:
    return DataSet(*read(folder / "wind.csv", "Y"), {"V": 1}, {})


def hahn1(folder: Path) -> DataSet:
    X, y = read(folder / "nist_hahn1.csv", "expansion")
    return DataSet(X, y, {"temperature_K": 1}, {}, positive=True)


def yacht_splits(folder: Path) -> Iterator[Split]:
    data = yacht(folder)
    for _, test in pd.read_csv(folder / "yacht_test_splits.csv").groupby("split")["row"]:
        yield Split(data, np.setdiff1d(np.arange(len(data.y)), test), test.to_numpy())


def few_rows(data: DataSet) -> Iterator[Split]:
    for seed, size in enumerate(np.linspace(FEWEST_ROWS, MOST_ROWS, DRAWS).round().astype(int)):
        train, test = np.split(np.random.default_rng(seed).permutation(len(data.y)), [size])
        yield Split(data, train, test[:MAX_TEST_ROWS])


CASES: dict[str, Callable[[Path], Iterable[Split]]] = {
    "yacht": yacht_splits,
    "mpg": lambda folder: [auto_mpg(folder)],
    "yacht-few": lambda folder: few_rows(yacht(folder)),
    "mpg-few": lambda folder: few_rows(auto_mpg(folder).data),
    "engel-few": lambda folder: few_rows(engel(folder)),
    "wind-few": lambda folder: few_rows(wind(folder)),
    "hahn1-few": lambda folder: few_rows(hahn1(folder)),
}


def methods(data: DataSet) -> dict[str, Any]:
    def tuned(estimator: Any, grid: dict[str, Any]) -> Any:
        folds = KFold(5, shuffle=True, random_state=0)
        return GridSearchCV(estimator, grid, cv=folds, scoring="neg_mean_squared_error")

    def scaled(estimator: Any) -> Any:
        pipeline = make_pipeline(StandardScaler(), estimator)
        return TransformedTargetRegressor(pipeline, transformer=StandardScaler())

    gammas = 4.0 ** np.arange(-3, 3) / data.X.shape[1]
    svr = {"gamma": gammas, "C": 10.0 ** np.arange(4), "epsilon": [0.01, 0.1]}
    ridge = {"gamma": gammas, "alpha": 10.0 ** np.arange(-6, 1)}
    boosting = HistGradientBoostingRegressor(monotonic_cst=data.slopes, random_state=0)
    return {
        "kblp with knowledge": kblp.KnowledgeRegressorCV(data.rules, domain=data.domain),
        "kblp without": kblp.KnowledgeRegressorCV(),
        "monotone boosting": tuned(boosting, {"min_samples_leaf": [2, 5, 20]}),
        "SVR": scaled(tuned(SVR(), svr)),
        "KernelRidge": scaled(tuned(KernelRidge(kernel="rbf"), ridge)),
    }


def share_broken(data: DataSet, predict: Predict) -> float:
    """Return the share of random points of the box at which some rule fails, by values alone."""
    low, high = data.domain.T
    step = pd.Series(STEP * (high - low), data.X.columns)
    drawn = np.random.default_rng(0).uniform(low + step, high - step, (PROBES, len(low)))
    points = pd.DataFrame(drawn, columns=data.X.columns)

    def moved(feature: str, steps: int) -> Any:
        return predict(points.assign(**{feature: points[feature] + steps * step[feature]}))

    f = predict(points)
    margins = [sign * (moved(x, 1) - f) for x, sign in data.slopes.items()]
    margins += [sign * (moved(x, 1) - 2 * f + moved(x, -1)) for x, sign in data.bends.items()]
    margins += [f] if data.positive else []
    margins += [points[data.below] - f] if data.below else []
    return float((np.min(margins, axis=0) < -BROKEN * data.y.std()).mean())


def measure(split: Split, method: str) -> dict[str, Any]:
    data, estimator = split.data, methods(split.data)[method]
    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", kblp.AccuracyWarning)
        start = time.process_time()
        estimator.fit(data.X.iloc[split.train], data.y.iloc[split.train])
        seconds = time.process_time() - start
        errors = estimator.predict(data.X.iloc[split.test]) - data.y.iloc[split.test]
        broken = share_broken(data, estimator.predict)
    return {
        "method": method,
        "error": (errors**2).mean() ** (1 if split.squared else 0.5),
        "broken": broken,
        "seconds": seconds,
        "warned": any(issubclass(warning.category, kblp.AccuracyWarning) for warning in caught),
    }


def monotonicity(split: Split) -> list[str]:
    """Fit with knowledge on every core, and look for wrong slopes at a million fresh points."""
    data, X, y = split.data, split.data.X.iloc[split.train], split.data.y.iloc[split.train]
    start = time.perf_counter()
    fitted = kblp.KnowledgeRegressorCV(data.rules, n_jobs=-1).fit(X, y)
    seconds = time.perf_counter() - start
    low, high, steps = X.min(), X.max(), SLOPE_STEP * X.std()
    drawn = np.random.default_rng(1).uniform(low, high - steps, (FRESH_POINTS, len(low)))
    points = pd.DataFrame(drawn, columns=X.columns)
    f, cells = fitted.predict(points), [f"{seconds:.0f}"]
    for x, sign in data.slopes.items():
        rise = fitted.predict(points.assign(**{x: points[x] + steps[x]})) - f
        cells.append(f"{(-sign * rise).max() / SLOPE_STEP / y.std():+.1e}")
    return cells


def summary(results: pd.DataFrame) -> dict[str, list[str]]:
    """Return one case's row of each table: a cell per method."""
    groups = results.groupby("method", sort=False)
    mean, spread = groups.error.mean(), groups.error.sem()
    error = mean.map("{:.4g}".format) + spread.map(" ± {:.2g}".format).where(spread.notna(), "")
    warned = groups.warned.sum().map(lambda count: f" ({count} warned)" if count else "")
    return {
        "error": list(error.mask(mean == mean.min(), "**" + error + "**")),
        "broken": list(groups.broken.mean().map("{:.2%}".format)),
        "seconds": list(groups.seconds.mean().map("{:.1f}".format) + warned),
    }


def publish(case: str, rows: dict[str, list[str]]) -> None:
    """Replace the case's row in each table, which follows a comment such as ``<!-- error -->``."""
    page = PAGE.read_text(encoding="utf-8")
    for table, cells in rows.items():
        old = rf"(<!-- {table} -->\n\n(?:\|.*\n)*?\| {case} \|).*"
        page, found = re.subn(old, rf"\1 {' | '.join(cells)} |", page)
        if found != 1:
            raise ValueError(f"{PAGE} must have one row for {case} after <!-- {table} -->")
    PAGE.write_text(page, encoding="utf-8")


def run(case: str, folder: Path) -> None:
    splits = CASES[case](folder)
    jobs = [delayed(measure)(split, method) for split in splits for method in methods(split.data)]
    results = []
    for result in Parallel(n_jobs=-1, return_as="generator")(jobs):
        results.append(result)
        print(f"{case} {len(results)}/{len(jobs)}", *result.values(), sep="\t", flush=True)
    publish(case, summary(pd.DataFrame(results)))
    if case == "mpg":
        publish(case, {"monotonicity": monotonicity(auto_mpg(folder))})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the files that docs/accuracy.md lists")
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES, help="the cases to run")
    arguments = parser.parse_args()
    for case in arguments.only:
        run(case, arguments.folder)


if __name__ == "__main__":
    main()
