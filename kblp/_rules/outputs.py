"""Knowledge for a fit of several quantiles.

Such a fit is one function with an extra, last, feature: the position of the quantile. Each
statement holds at every position, and one more says that f increases with the position.
"""

from dataclasses import dataclass, replace

import numpy as np

from kblp._rules.statement import Claim, Field, Statement, Term
from kblp._rules.text.condition import Condition
from kblp._rules.text.expression import Expression, Source, Step
from kblp._util.numerics import Array

NEVER_CROSS = "the quantiles never cross"


def for_quantiles(statement: Statement, features: int, count: int) -> Statement:
    """Return a statement about `features` features as one about each of `count` quantiles."""
    position = Expression((Step("feature", (0, 0), features),), Source(""))

    def term_of(term: Term) -> Term:
        at = term.at and (*term.at, position)
        return replace(term, coefficient=_widened(term.coefficient), at=at)

    claims = tuple(
        replace(claim, terms=tuple(map(term_of, claim.terms)), target=_widened(claim.target))
        for claim in statement.claims
    )
    where, mesh = statement.where, statement.mesh
    if where is not None and (mesh is not None or not isinstance(where, Condition)):
        where = _Widened(where)
    mesh = None if mesh is None else at_each_position(np.asarray(mesh), count)
    return replace(statement, claims=claims, where=where, mesh=mesh)


def never_cross(features: int) -> Statement:
    """Return the statement that f increases with the position."""
    return Statement(NEVER_CROSS, (Claim((Term(axes=(features,)),), ">=", 0.0),))


def at_each_position(points: Array, count: int) -> Array:
    """Repeat each point for every position; shape (len(points)·count, d + 1)."""
    positions = np.tile(np.arange(count), len(points))
    return np.column_stack([np.repeat(points, count, axis=0), positions])


def _widened(field: Field | float) -> Field | float:
    """An expression reads only the features that it names, but a user's callable gets them all."""
    return _Widened(field) if callable(field) and not isinstance(field, Expression) else field


@dataclass(frozen=True)
class _Widened:
    field: Field

    def __call__(self, points: Array) -> Array:
        return self.field(points[:, :-1])
