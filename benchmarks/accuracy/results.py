"""Every measurement, one line per fit, so that a run of a few cases leaves the others in place."""

from pathlib import Path
from typing import Any

import pandas as pd

FILE = Path(__file__).with_name("results.csv")
KEY = ["case", "method", "split"]
COLUMNS = [*KEY, "error", "seconds", "broken", "proved", "warned", "covered"]


def read() -> pd.DataFrame:
    """Return the latest measurement of each fit."""
    return pd.read_csv(FILE).drop_duplicates(KEY, keep="last")


def add(result: dict[str, Any]) -> None:
    line = pd.DataFrame([result], columns=COLUMNS)
    line.to_csv(FILE, mode="a", header=False, index=False, float_format="%.5g")


def splits_done(case: str, method: str) -> set[int]:
    table = read()
    return set(table.split[(table.case == case) & (table.method == method)])


def compact() -> None:
    """Sort the file, and drop the measurements that later ones replace."""
    read().sort_values(KEY).to_csv(FILE, index=False, float_format="%.5g")
