"""The public tables, read from the folder that the user names."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes

from benchmarks.accuracy.data import DataSet, Split, few_rows, random_splits

EDUCATION = ["< HS Grad", "HS Grad", "Some College", "College Grad", "Advanced Degree"]


def read(path: Path, target: str) -> tuple[pd.DataFrame, pd.Series]:
    X = pd.read_csv(path).drop(columns="Data.point", errors="ignore")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return X, X.pop(target)


def auto_mpg(folder: Path) -> Split:
    train, test = (
        pd.read_csv(folder / f"auto_mpg_{part}.csv", index_col=0) for part in ("train", "test")
    )
    X = pd.concat([train, test], ignore_index=True)
    y, slopes = X.pop("MPG"), dict.fromkeys(["Displacement", "Horsepower", "Weight"], -1)
    rows = np.split(np.arange(len(y)), [len(train)])
    return Split(DataSet(X, y, slopes), *rows, metric="MSE")


def yacht(folder: Path) -> DataSet:
    X, y = read(folder / "yacht.csv", "resistance")
    return DataSet(X, y, {"froude": 1}, {"froude": 1}, positive=True)


def yacht_splits(folder: Path) -> Iterator[Split]:
    data = yacht(folder)
    for _, test in pd.read_csv(folder / "yacht_test_splits.csv").groupby("split")["row"]:
        yield Split(data, np.setdiff1d(np.arange(len(data.y)), test), test.to_numpy())


def engel(folder: Path) -> DataSet:
    X, y = read(folder / "engel.csv", "foodexp")
    return DataSet(X, y, {"income": 1}, {"income": -1}, positive=True, below="income")


def wind(folder: Path) -> DataSet:
    return DataSet(*read(folder / "wind.csv", "Y"), {"V": 1})


def hahn1(folder: Path) -> DataSet:
    X, y = read(folder / "nist_hahn1.csv", "expansion")
    return DataSet(X, y, {"temperature_K": 1}, positive=True)


def wage(folder: Path) -> DataSet:
    X, y = read(folder / "wage.csv", "wage")
    X["education"] = X.education.cat.reorder_categories(EDUCATION, ordered=True)
    return DataSet(X, y, {"year": 1, "education": 1})


def default(folder: Path) -> DataSet:
    X, y = read(folder / "default.csv", "default")
    return DataSet(X, (y == "Yes").astype(int), {"balance": 1})


def head_circumference(folder: Path) -> DataSet:
    return DataSet(*read(folder / "head_circumference.csv", "head"), {"age": 1})


def diabetes() -> DataSet:
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    return DataSet(X, y, {"bmi": 1, "bp": 1, "s5": 1})


CASES: dict[str, Callable[[Path], Iterable[Split]]] = {
    "yacht": yacht_splits,
    "mpg": lambda folder: [auto_mpg(folder)],
    "mpg-random": lambda folder: random_splits(auto_mpg(folder).data),
    "yacht-few": lambda folder: few_rows(yacht(folder)),
    "mpg-few": lambda folder: few_rows(auto_mpg(folder).data),
    "engel-few": lambda folder: few_rows(engel(folder)),
    "wind-few": lambda folder: few_rows(wind(folder)),
    "hahn1-few": lambda folder: few_rows(hahn1(folder)),
    "wind": lambda folder: random_splits(wind(folder), 3, rows=40_000),
    "wage": lambda folder: random_splits(wage(folder)),
    "default": lambda folder: random_splits(default(folder), metric="log loss"),
    "diabetes": lambda folder: random_splits(diabetes(), 5),
}
