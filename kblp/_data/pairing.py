"""Keep each row of X with its own y, weight and group. Rows are paired by position."""

from itertools import combinations
from typing import Any

from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series

from kblp._util.errors import InputError


def paired(**arguments: Any) -> tuple[Any, ...]:
    """Return the arguments in memory, or refuse two whose rows are out of step."""
    lazy = {name: value for name, value in arguments.items() if is_dask_table(value)}
    if lazy:
        import dask  # optional, and slow to import
        import pandas as pd

        (computed,) = dask.compute({name: partitions_of(table) for name, table in lazy.items()})  # type: ignore[attr-defined, no-untyped-call]
        whole = {name: pd.concat(parts) for name, parts in computed.items()}
        same_rows(**whole)
        arguments |= whole
    for first, second in _differing_indexes(arguments):
        if _same_labels(arguments[first].index, arguments[second].index):
            raise InputError(
                f"the rows of {first} and {second} are out of step: their indexes hold the same "
                f"labels in another order. To pair them by label, pass {second}.loc[{first}.index]"
                f"; to pair them by position, pass {second}.to_numpy()"
            )
    return tuple(arguments.values())


def same_rows(**arguments: Any) -> tuple[Any, ...]:
    """Return parts of Dask tables, or refuse two that differ in their rows or their order."""
    differing = _differing_indexes(arguments)
    if differing:
        raise InputError(
            f"the rows of {' and '.join(differing[0])} are out of step: their Dask partitions have "
            "different indexes. Take both from one DataFrame, after any sort, merge or filter"
        )
    return tuple(arguments.values())


def is_dask_table(value: object) -> bool:
    """Tell whether a value is a Dask DataFrame or Series, without importing Dask."""
    return hasattr(value, "__dask_graph__") and hasattr(value, "divisions")


def partitions_of(table: Any) -> list[Any]:
    """Return a Dask table's delayed partitions, which share their tasks with its relatives'.

    Dask's optimiser would give X and y a shuffle each, and no two shuffles order the rows alike.
    It would also fuse their files into different partitions.
    """
    return list(table.to_delayed(optimize_graph=False))


def _differing_indexes(arguments: dict[str, Any]) -> list[tuple[str, str]]:
    """List the pairs of pandas objects whose indexes differ."""
    indexes = {
        name: value.index
        for name, value in arguments.items()
        if is_pandas_like_dataframe(value) or is_pandas_like_series(value)
    }
    return [(a, b) for a, b in combinations(indexes, 2) if not indexes[a].equals(indexes[b])]


def _same_labels(index: Any, other: Any) -> bool:
    alike = len(index) == len(other) and index.nlevels == other.nlevels
    return bool(alike and index.isin(other).all() and other.isin(index).all())
