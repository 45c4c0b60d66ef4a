"""A rule holds also where features that it does not name are missing."""

from itertools import combinations

import numpy as np

from kblp._function.basis import Function
from kblp._knowledge.statement import Claim, Statement
from kblp._knowledge.text.condition import Condition
from kblp._knowledge.text.expression import Expression
from kblp._util.inputs import Array

_ALL_PATTERNS = 4  # with more features that may be missing, each pattern would be too many searches


def missing_patterns(
    f: Function, claim: Claim, statement: Statement
) -> tuple[list[tuple[int, ...]], bool]:
    """Return sets of missing features to try a claim with, none first; and whether that is all."""
    named = _named(claim, statement) if f.may_lack and statement.mesh is None else None
    free = () if named is None else tuple(k for k in f.may_lack if k not in named)
    complete = len(free) <= _ALL_PATTERNS
    sizes = range(len(free) + 1) if complete else (0, 1, len(free))
    return [pattern for size in sizes for pattern in combinations(free, size)], complete


def with_gaps(mesh: Array, statement: Statement, X: Array) -> Array:
    """Return a mesh in which the features that a statement leaves free are missing as in X's rows.

    The first point stays whole, for reports to take places from.
    """
    named = [_named(claim, statement) for claim in statement.claims]
    free = [k for k in range(X.shape[1]) if all(own is not None and k not in own for own in named)]
    mesh, rows = mesh.copy(), X[np.random.default_rng(0).integers(len(X), size=len(mesh) - 1)]
    mesh[1:, free] = np.where(np.isnan(rows[:, free]), np.nan, mesh[1:, free])
    return mesh


def _named(claim: Claim, statement: Statement) -> set[int] | None:
    """Return the features that a claim and its condition read, or None if a callable reads all."""
    where = statement.where or Condition(())
    if not isinstance(where, Condition):
        return None
    fields, named = [claim.target, *(c.gap for c in where.comparisons())], set[int]()
    for term in claim.terms:
        named.update(term.axes, term.moves, (k for k, _, _ in term.over))
        fields += [term.coefficient, *term.moves.values()]
    if any(callable(field) and not isinstance(field, Expression) for field in fields):
        return None
    return named.union(*(field.features for field in fields if isinstance(field, Expression)))
