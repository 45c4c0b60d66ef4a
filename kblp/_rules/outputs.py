"""Several outputs at one point, such as several quantiles. Only this module treats them apart.

They are fitted as one function with an extra, last, feature: the output's position. Each row and
each statement is repeated at every position, and one more statement keeps the outputs in order.
With a single output, everything here changes nothing.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from kblp._components.function import Function
from kblp._data.features import Feature
from kblp._data.rows import Rows
from kblp._rules.statement import Claim, Field, Statement, Term
from kblp._rules.text.condition import Condition
from kblp._util.errors import InputError
from kblp._util.numerics import Array


@dataclass(frozen=True)
class Outputs:
    """The outputs of a family, by their names."""

    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.names)

    @property
    def several(self) -> bool:
        """Whether there is more than one."""
        return len(self) > 1

    def features(self, features: tuple[Feature, ...]) -> tuple[Feature, ...]:
        """Return the features of the function that is fitted."""
        return (*features, Feature("quantile", self.names, True)) if self.several else features

    def points(self, points: Array) -> Array:
        """Return all the points (m, d) at the first position, then at the next, and so on."""
        if not self.several:
            return points
        positions = np.repeat(np.arange(len(self)), len(points))
        return np.column_stack([np.tile(points, (len(self), 1)), positions])

    def rows(self, rows: Rows) -> Rows:
        """Repeat some rows as `points` does."""
        y, weights = np.tile([rows.y, rows.weights], len(self))
        return Rows(self.points(rows.X), y, weights, self.features(rows.features), rows.target_name)

    def own_features(self, points: Array) -> Array:
        """Take the position off the points (..., d + 1) of the function that is fitted."""
        return points[..., :-1] if self.several else points

    def statement(self, statement: Statement) -> Statement:
        """Return a statement about f as one about each output."""
        if not self.several:
            return statement
        # An expression reads only the features that it names, but a user's callable gets them all.
        claims = tuple(
            replace(claim, target=_Widened(cast(Field, claim.target))) if claim.opaque else claim
            for claim in statement.claims
        )
        where = statement.where
        if where is not None and (statement.mesh is not None or not isinstance(where, Condition)):
            where = _Widened(where)
        mesh = None if statement.mesh is None else self.points(np.asarray(statement.mesh))
        return replace(
            statement, claims=claims, where=where, mesh=mesh, box=self._box(statement.box)
        )

    def ordering(self, domain: Array) -> list[Statement]:
        """Return any statement that keeps the outputs in order."""
        rising = Claim((Term(axes=(len(domain),)),), ">=", 0.0)
        statement = Statement("the quantiles never cross", (rising,), box=self._box(domain))
        return [statement] if self.several else []

    def functions(self, f: Function) -> tuple[Function, ...]:
        """Return each output as a function of the user's features."""
        return tuple(map(f.output, range(len(self)))) if self.several else (f,)

    def predictions(self, values: Array) -> Array:
        """Return values (m, outputs) as users get them: a single output is a vector."""
        return values if self.several else values[:, 0]

    def require_single(self, refusal: str) -> None:
        """Refuse what only a model of one output can do."""
        if self.several:
            raise InputError(f"this model has several quantiles at each point; {refusal}")

    def _box(self, box: Array) -> Array:
        return np.vstack([box, (0, len(self) - 1)])


@dataclass(frozen=True)
class _Widened:
    formula: Field

    def __call__(self, points: Array) -> Array:
        return self.formula(points[:, :-1])
