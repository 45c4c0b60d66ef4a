"""Read an example's public data."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from kblp._util.errors import InputError

FOLDS = 5
"""One row in so many is held out for testing."""


@contextmanager
def expecting(path: Path, description: str) -> Iterator[None]:
    """Turn what goes wrong in reading a file into the message that it is the wrong file."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{path} is not {description}: {error}") from None


def read_columns(
    path: Path, name: str, columns: Mapping[str, type], **aliases: str
) -> pd.DataFrame:
    """Read some columns of the file `name`, each as `float` or `str`. `aliases` renames."""
    with expecting(path, f"{name}, which has the columns {', '.join(columns)}"):
        table = pd.read_csv(path).rename(columns=aliases).reindex(columns=list(columns))
        if len(table) < FOLDS or table.isna().any(axis=None):
            raise ValueError("it lacks a column, has an empty cell, or has too few rows")
        return table.astype(columns)


def train_and_test(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hold some random rows out."""
    test = table.sample(frac=1 / FOLDS, random_state=0)
    return table.drop(test.index), test
