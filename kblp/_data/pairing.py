"""Keep each row of X with its own y, weight and group. Rows are paired by position."""

from itertools import combinations
from typing import Any

import narwhals as nw

from kblp._util.errors import InputError


def paired(**arguments: Any) -> tuple[Any, ...]:
    """Return the arguments in memory, or refuse two whose rows are out of step."""
    lazy = {name: value for name, value in arguments.items() if is_dask_table(value)}
    if lazy:
        import dask  # optional, and slow to import
        import pandas as pd

        (computed,) = dask.compute({name: partitions_of(table) for name, table in lazy.items()})  # type: ignore[attr-defined, no-untyped-call]
        whole = {name: pd.concat(parts) for name, parts in computed.items()}
        require_same_index(**whole)
        arguments |= whole
    _require_in_step(**arguments)
    return tuple(arguments.values())


def _require_in_step(**arguments: Any) -> None:
    """Refuse two pandas objects whose indexes hold the same labels in another order."""
    for (first, index), (second, other) in combinations(_indexes(arguments), 2):
        alike = len(index) == len(other) and index.nlevels == other.nlevels
        if alike and not index.equals(other) and _same_labels(index, other):
            raise InputError(
                f"the rows of {first} and {second} are out of step: their indexes hold the same "
                f"labels in another order. To pair them by label, pass {second}.loc[{first}.index]"
                f"; to pair them by position, pass {second}.to_numpy()"
            )


def require_same_index(**arguments: Any) -> None:
    """Refuse parts of Dask tables that do not hold the same rows in the same order."""
    for (first, index), (second, other) in combinations(_indexes(arguments), 2):
        if not index.equals(other):
            raise InputError(
                f"the rows of {first} and {second} are out of step: their Dask partitions have "
                "different indexes. Take both from one DataFrame, after any sort, merge or filter"
            )


def is_dask_table(value: object) -> bool:
    """Tell whether a value is a Dask DataFrame or Series, without importing Dask."""
    return hasattr(value, "__dask_graph__") and hasattr(value, "divisions")


def partitions_of(table: Any) -> list[Any]:
    """Return a Dask table's delayed partitions, which share their tasks with its relatives'.

    Dask's optimiser would give X and y a shuffle each, and no two shuffles order the rows alike.
    It would also fuse their files into different partitions.
    """
    return list(table.to_delayed(optimize_graph=False))


def _indexes(arguments: dict[str, Any]) -> list[tuple[str, Any]]:
    kinds = nw.dependencies.is_pandas_like_dataframe, nw.dependencies.is_pandas_like_series
    return [(name, x.index) for name, x in arguments.items() if any(kind(x) for kind in kinds)]


def _same_labels(index: Any, other: Any) -> bool:
    return bool(index.isin(other).all() and other.isin(index).all())
