"""Read an example's public data."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from kblp._util.errors import InputError

_LEAST_ROWS = 5  # one per fold


def read_columns(
    path: Path, name: str, columns: Mapping[str, type], **aliases: str
) -> pd.DataFrame:
    """Read some columns of the file `name`, each as `float` or `str`. `aliases` renames."""
    try:
        table = pd.read_csv(path).rename(columns=aliases)
        if missing := [column for column in columns if column not in table]:
            raise ValueError(f"it has no column {missing[0]!r}")
        table = table[list(columns)]
        if table.isna().any(axis=None):
            raise ValueError("it has an empty cell")
        if len(table) < _LEAST_ROWS:
            raise ValueError(f"it has only {len(table)} rows")
        return table.astype(dict(columns))
    except ValueError as error:
        raise InputError(
            f"{path} is not {name}, which has the columns {', '.join(columns)}: {error}"
        ) from None
