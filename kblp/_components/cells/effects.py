"""The component that sums cell effects, and the few columns through which a program sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kblp._components.cells.cells import Cells
from kblp._components.component import Component, Over, Part
from kblp._components.elimination import Scope
from kblp._components.enclosure import Enclosure, Mixture, Places
from kblp._data.features import Feature
from kblp._util.errors import InputError
from kblp._util.formula import Value
from kblp._util.intervals import Interval, exactly
from kblp._util.numerics import Array, Axes
from kblp._util.saved import Number, Positive, require, shaped
from kblp._util.taylor import Taylor, hull
from kblp._util.wording import counted


@dataclass(frozen=True, eq=False)
class CellTerm:
    """An effect for each of some cells, and 0 elsewhere. `mean_square` is theirs over the rows."""

    cells: Cells
    effects: Array
    mean_square: Number

    def __call__(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Return the effects at some points. Within a cell nothing changes, so slopes are 0."""
        if axes:
            return np.zeros(len(points))
        if over:
            raise InputError("cell effects take no rule on an integral")
        return self.cells.look_up(self.effects, points)

    def times(self, factor: float) -> "CellTerm":
        """Multiply the effects."""
        mean_square = self.mean_square * factor * factor
        return replace(self, effects=self.effects * factor, mean_square=mean_square)

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse a term that was read from a file, if it does not suit these features."""
        self.cells.validate(len(features))
        shaped(self.effects, "cells' effects", len(self.cells))


@dataclass(frozen=True, eq=False)
class CellEffects(Component):
    """A sum of terms, each of which is constant on the cells of a table."""

    tables: Sequence[CellTerm]

    kind = "cells"
    piecewise = True
    takes_missing = True
    flexible = True

    def __call__(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the sum, or a derivative; shape (len(points),)."""
        return sum((term(points, axes, over) for term in self.tables), np.zeros(len(points)))

    def at(self, x: Sequence[float]) -> float:
        """Evaluate the sum at one point."""
        found = ((term.effects, term.cells.place_at(x)) for term in self.tables)
        return float(sum(effects[place] for effects, place in found if place is not None))

    def slopes_at(self, x: Sequence[float]) -> Array:
        """Return zeros."""
        return np.zeros(len(x))

    @property
    def features(self) -> frozenset[int]:
        """Those of its terms."""
        return frozenset(j for term in self.tables for j in term.cells.scope)

    @property
    def size(self) -> int:
        """The number of cells."""
        return sum(len(term.cells) for term in self.tables)

    @property
    def summary(self) -> str:
        """How many cells there are."""
        return f"{counted(self.size, 'cell effect')} in {counted(len(self.tables), 'table')}"

    @property
    def terms(self) -> dict[Scope, "CellEffects"]:
        """The tables of each set of features."""
        scopes = dict.fromkeys(term.cells.scope for term in self.tables)
        return {s: CellEffects([t for t in self.tables if t.cells.scope == s]) for s in scopes}

    @property
    def strength(self) -> float:
        """The terms' mean squares."""
        return sum(term.mean_square for term in self.tables)

    def largest_value(self, box: Array) -> float:
        """Return the sum of each term's largest effect."""
        return sum(float(np.abs(term.effects).max(initial=0)) for term in self.tables)

    def range_on(self, boxes: Interval) -> Interval:
        """Add up each term's range over the cells that a box meets."""
        ranges = (term.cells.range_on(term.effects, boxes) for term in self.tables)
        return sum(ranges, start=exactly(np.zeros(len(boxes.low))))

    def enclosure(self, order: int, over: Over = ()) -> Enclosure | None:
        """Enclose the sum by its range."""
        return None if over else _CellEnclosure(self)

    def steps(self, feature: int) -> Array:
        """Return the edges of a feature's cuts."""
        cuts = (cut for term in self.tables for cut in term.cells.cuts if cut.feature == feature)
        return np.concatenate([np.zeros(0), *(cut.edges for cut in cuts)])

    def keeping(self, wanted: Callable[[frozenset[int]], bool]) -> "CellEffects | None":
        """Return the terms whose features are wanted."""
        kept = [term for term in self.tables if wanted(frozenset(term.cells.scope))]
        return CellEffects(kept) if kept else None

    def missing_differs(self, box: Array | None) -> set[int]:
        """Return its features, in a box: a missing value lies in cells of its own."""
        return set() if box is None else set(self.features)

    def formula(self, x: Sequence[Value]) -> Value | float:
        """Write the sum down."""
        return sum((term.cells.formula(term.effects, x) for term in self.tables), 0.0)

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse terms that were read from a file, if they do not suit these features."""
        for term in self.tables:
            term.validate(features)


@dataclass(frozen=True, eq=False)
class _CellEnclosure:
    effects: CellEffects

    def cost(self, size: int) -> int:
        return self.effects.size

    def model(self, mixture: Mixture, places: Places) -> Taylor:
        like = places.models[0]
        weight = sum(weight for weight, along in mixture if not along)
        if not weight:
            return like.enclosing(0.0)
        boxes = hull(places.models)
        looseness = np.zeros_like(like.error)
        for k in self.effects.features:
            crossed = np.diff(
                np.sort(self.effects.steps(k)).searchsorted(boxes[:, k].ends, "right")
            )
            looseness += crossed * (places.models[k].gradient != 0)
        return like.enclosing(self.effects.range_on(boxes) * weight, looseness)


@dataclass(frozen=True, eq=False)
class CellColumn:
    """A term's effects as one column, and how far each may be from the truth.

    `errors` are the posterior deviations of the listed cells, and `deviation` that of any other.
    """

    term: CellTerm
    errors: Array
    deviation: Positive


@dataclass(frozen=True, eq=False)
class CellBasis(Part):
    """One column for each term, whose many effects were found beforehand, in sparse matrices.

    A program can then only rescale each term. A column has the length 1 under the effects' prior,
    so that the penalty on its coefficient is that on all the effects.
    """

    terms: Sequence[CellColumn]

    kind = "cell basis"

    @property
    def size(self) -> int:
        """The number of terms."""
        return len(self.terms)

    @property
    def scopes(self) -> list[Scope]:
        """The features of each term."""
        return [each.term.cells.scope for each in self.terms]

    def columns(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate the terms; shape (len(points), size)."""
        return np.column_stack([each.term(points, axes, over) for each in self.terms])

    def component(self, w: Array) -> CellEffects:
        """Return the sum of the terms, each times its entry of w."""
        pairs = zip(self.terms, w.tolist(), strict=True)
        return CellEffects([each.term.times(factor) for each, factor in pairs])

    def further_deviation(self, points: Array, term: Scope | None) -> Array:
        """Return that of the points' cells, whose errors are taken to be independent."""
        deviation = np.zeros(len(points))
        for each in self.terms:
            if term in (None, each.term.cells.scope):
                errors = each.term.cells.look_up(each.errors, points, each.deviation)
                deviation = np.hypot(deviation, errors)
        return deviation

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse a basis that was read from a file, if it does not suit these features."""
        require(self.terms, "a basis of cells has no terms")
        for each in self.terms:
            each.term.validate(features)
            shaped(each.errors, "cells' errors", len(each.term.cells))
