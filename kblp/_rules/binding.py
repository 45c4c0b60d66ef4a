"""Check a problem's arguments."""

import numbers
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.arrays import as_box, as_vector, column_names, default_names
from kblp._data.features import Feature
from kblp._data.mesh import mesh_box
from kblp._rules.callables import Knowledge
from kblp._rules.regions.region import statement_box
from kblp._rules.rule import Rule, rule
from kblp._rules.statement import Statement
from kblp._util.errors import InputError
from kblp._util.numerics import Array, Mask

KnowledgeList = Iterable[Knowledge | Rule | str] | Knowledge | Rule | str
Domain = Mapping[str, ArrayLike] | ArrayLike | None


def feature_names_of(X: object, given: Sequence[str] | None, features: int) -> tuple[str, ...]:
    """Return the feature names: those given, else a DataFrame's, else x1, ..., xd."""
    if given is None:
        names = tuple(column_names(X) or default_names(features))
    else:
        names = (given,) if isinstance(given, str) else tuple(given)
    if len(names) != features or not all(isinstance(name, str) for name in names):
        raise InputError(f"feature_names must be {features} strings, one per column, not {given!r}")
    if len(set(names)) < features:
        repeated = next(name for name in names if names.count(name) > 1)
        raise InputError(f"feature names must differ, but {repeated!r} appears twice")
    return tuple(map(str, names))


def domain_of(
    X: Array, domain: Domain, names: tuple[str, ...], features: Sequence[Feature] = ()
) -> tuple[Array, Mask]:
    """Return the box (d, 2), and which of its ranges the user gave rather than the data."""
    box = np.nan_to_num(np.column_stack([np.fmin.reduce(X), np.fmax.reduce(X)]))
    given = np.zeros(len(names), dtype=bool)
    for k, feature in enumerate(features):
        if feature.levels is not None:
            box[k] = 0, max(len(feature.levels) - 1, 0)
    if isinstance(domain, Mapping):
        for name, pair in domain.items():
            if name not in names:
                raise InputError(f"domain names {name!r}, but the features are {names}")
            if len(limits := as_box(pair, f"domain[{name!r}]")) != 1:
                raise InputError(f"domain[{name!r}] must be one (low, high) pair")
            box[names.index(name)], given[names.index(name)] = limits[0], True
    elif domain is not None:
        box, given = as_box(domain, "domain"), ~given
        if len(box) != len(names):
            raise InputError(f"domain has {len(box)} pairs, but X has {len(names)} features")
    return box, given


def statements_of(
    knowledge: KnowledgeList | None, names: tuple[str, ...], features: tuple[Feature, ...] = ()
) -> tuple[Statement, ...]:
    """Bind the knowledge to the features. One statement need not be in a list."""
    if knowledge is None:
        return ()
    single = isinstance(knowledge, str) or not isinstance(knowledge, Iterable)
    statements = []
    for index, entry in enumerate([knowledge] if single else knowledge):  # type: ignore[arg-type]
        item = rule(entry) if isinstance(entry, str) else entry
        if not isinstance(item, Knowledge | Rule):
            raise InputError(
                f"knowledge[{index}] must be a Knowledge, a rule or text, not {item!r}"
            )
        statements.append(item._bind(names, f"knowledge[{index}]", features))
    return tuple(statements)


def weights_of(sample_weight: ArrayLike | None, rows: int) -> Array:
    """Return one weight per data row."""
    if sample_weight is None:
        return np.ones(rows)
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(rows, sample_weight)
    weights = as_vector(sample_weight, "sample_weight", rows)
    if (weights < 0).any():
        row = int(weights.argmin())
        raise InputError(f"sample_weight is negative ({weights[row]:g}) in row {row}")
    if not weights.any():
        raise InputError("sample_weight is zero in every row, so there is no data to fit")
    return weights


def box_of(statement: Statement, domain: Array, given: Mask) -> Array:
    """Return the box in which a statement should hold; shape (d, 2).

    A mesh marks out a box of its own. A rule's condition, or the user's domain, can add to that.
    """
    whole = statement_box(statement, domain, given)
    if statement.mesh is None:
        return whole
    box = mesh_box(statement.mesh)
    wider = (given | (statement.where is not None)) & (statement.text is not None)
    box[wider] = np.column_stack([np.minimum(box, whole)[:, 0], np.maximum(box, whole)[:, 1]])[
        wider
    ]
    return box
