"""A function is a sum of components. The rest of kblp sees only the sum."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from operator import iadd
from typing import Any, cast

import numpy as np
from msgspec import Struct

from kblp._components.component import Component, Estimate, Over
from kblp._components.control_net import ControlNet
from kblp._components.elimination import Scope
from kblp._components.enclosure import Enclosure, SumEnclosure
from kblp._components.grid import GridPoints
from kblp._components.operators import TensorOperator
from kblp._components.registry import entry_of, rebuilt
from kblp._data.features import Feature
from kblp._util.errors import InputError
from kblp._util.formula import Value
from kblp._util.numerics import Array, Axes, Selection
from kblp._util.saved import decoded, require, shaped


class Function:
    """A fitted f, which needs nothing but its own coefficients.

    Attributes
    ----------
    components
        The summands. The last is a `Plane`, which has the intercept.
    spread
        The scale of each feature; shape (d,), positive.
    """

    def __init__(self, components: Iterable[Component], spread: Array) -> None:
        self.components = tuple(components)
        self.spread = spread
        self._varying = [each for each in self.components if each.features]

    def __call__(self, points: Array, axes: Axes = (), over: Over = ()) -> Array:
        """Evaluate f, a derivative or an integral; shape (len(points),)."""
        return reduce(np.add, (each(points, axes, over) for each in self.components))

    def at(self, x: Sequence[float]) -> float:
        """As in `Component`."""
        return sum([each.at(x) for each in self.components])

    def slopes_at(self, x: Sequence[float]) -> Array:
        """As in `Component`."""
        return sum((each.slopes_at(x) for each in self._varying), start=np.zeros(len(x)))

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return sum(each.size for each in self.components)

    @property
    def summary(self) -> str:
        """What f is made of."""
        *others, last = [each.summary for each in self.components if each.summary] or ["a constant"]
        return f"{', '.join(others)} and {last}" if others else last

    @property
    def parameters(self) -> dict[str, Any]:
        """What `Model` shows as its attributes."""
        return {name: x for each in self.components for name, x in each.parameters.items()}

    @property
    def levels_off(self) -> bool:
        """Whether f is flat beyond the range that it was made for."""
        return all(each.piecewise for each in self._varying)

    @property
    def has_pieces(self) -> bool:
        """Whether f's second derivatives jump from one piece to the next."""
        return any(each.piecewise for each in self._varying)

    @property
    def has_flexible_terms(self) -> bool:
        """Whether f has a component that is `flexible`."""
        return any(each.flexible for each in self.components)

    @property
    def takes_missing(self) -> bool:
        """Whether f has a value where a feature is NaN."""
        return all(each.takes_missing for each in self._varying)

    @property
    def typical(self) -> Array | None:
        """A point in the middle of the training rows, if any component knows one."""
        return next((each.typical for each in self.components if each.typical is not None), None)

    @property
    def spikes(self) -> Array:
        """Points (k, d) at which f may change too quickly for even samples to show."""
        found = [each.spikes for each in self.components if each.spikes is not None]
        return np.vstack([np.zeros((0, len(self.spread))), *found])

    def knots(self, feature: int) -> Array:
        """Return the places along a feature at which f's pieces meet, in order."""
        return np.unique(np.concatenate([each.knots(feature) for each in self.components]))

    def steps(self, feature: int) -> Array:
        """As in `Component`, in order."""
        return np.unique(np.concatenate([each.steps(feature) for each in self.components]))

    def corners(self, feature: int) -> Array:
        """As in `Component`, in order."""
        return np.unique(np.concatenate([each.corners(feature) for each in self.components]))

    @property
    def inputs(self) -> set[int]:
        """The features on which f depends."""
        scopes = [scope for each in self.components for scope in each.terms or ()]
        return set().union(*scopes, *(each.features for each in self.unsplit))

    @property
    def has_terms(self) -> bool:
        """Whether f has a component that is a sum of curves and interactions."""
        return any(each.terms is not None for each in self.components)

    @property
    def terms(self) -> Mapping[Scope, "Function"]:
        """The curves and interactions in f, each of which several components may add to.

        It raises InputError if f is no sum of such.
        """
        if not self.has_terms:
            raise InputError(
                "a kernel model is no sum of effects, as a KnowledgeGAM's is, so it has no tables "
                "of them either. A picture of it has the kind 'slices'"
            )
        found: dict[Scope, list[Component]] = {}
        for each in self.components:
            for scope, term in (each.terms or {}).items():
                found.setdefault(scope, []).append(term)
        return {scope: Function(own, self.spread) for scope, own in found.items()}

    @property
    def strength(self) -> float:
        """As in `Component`."""
        return sum(each.strength for each in self.components)

    @property
    def intercept(self) -> float:
        """What is left of f without its `terms` and the components that are `unsplit`."""
        return sum(each.offset for each in self.components)

    @property
    def unsplit(self) -> list[Component]:
        """The components that vary and are no sums of `terms`."""
        return [each for each in self._varying if each.terms is None]

    def missing_differs(self, box: Array | None = None) -> set[int]:
        """As in `Component`."""
        return set().union(*(each.missing_differs(box) for each in self.components))

    def keeping(self, wanted: Callable[[frozenset[int]], bool]) -> "Function":
        """As in `Component`."""
        kept = (each.keeping(wanted) for each in self.components)
        return Function(filter(None, kept), self.spread)

    def output(self, position: int) -> "Function":
        """As in `Component`."""
        return Function((each.output(position) for each in self.components), self.spread[:-1])

    def enclosure(self, order: int, over: Over = ()) -> Enclosure | None:
        """As in `Component`, if all components have one."""
        parts = [each.enclosure(order, over) for each in self.components]
        return None if None in parts else SumEnclosure(cast(list[Enclosure], parts))

    def control_net(self, operator: TensorOperator) -> ControlNet | None:
        """Return an operator's control values less its floor, if it reads one such component."""
        read = [each for each in self._varying if operator.differentiated <= each.features]
        net = read[0].control_net(operator) if len(read) == 1 else None
        if net is None:
            return None
        constant = sum(each.offset for each in self.components if not each.features)
        return net.less(operator.floor, constant * net.of_one.prod())

    def largest_value(self, box: Array) -> float:
        """Return a number that |f| does not exceed in a box (d, 2)."""
        return sum(each.largest_value(box) for each in self.components)

    def gradient(self, points: Array, axes: Axes) -> Array | None:
        """As in `Component`, if all components have one."""
        parts = [each.gradient(points, axes) for each in self.components]
        known = [part for part in parts if part is not None]
        return reduce(np.add, known) if len(known) == len(parts) else None

    def estimate(self, points: Array) -> Estimate:
        """Evaluate f, with a small error if that saves time."""
        values, errors = zip(*(each.estimate(points) for each in self.components), strict=True)
        return Estimate(reduce(iadd, values), sum(errors))

    def on_grid(self, grid: GridPoints, points: Array, rows: Selection) -> Array:
        """Evaluate f at some rows of a grid's points, each component in its quickest way."""
        return reduce(iadd, (each.on_grid(grid, points, rows) for each in self.components))

    def formula(self, x: Sequence[Value]) -> Value:
        """Write f down for an export, given each feature's value."""
        zero: Value = (x[0] < 0).choose(0.0, 0.0)  # so that even a constant has a value per row
        return cast(Value, sum((each.formula(x) for each in self.components), start=zero))

    def validate(self, features: Sequence[Feature]) -> None:
        """Refuse a function that was read from a file, if it does not suit these features."""
        require(self.components, "a function has no components")
        require((shaped(self.spread, "spread", len(features)) > 0).all(), "spread must be positive")
        for each in self.components:
            each.validate(features)

    def entry(self) -> dict[str, Any]:
        """Return what a file holds of f."""
        return {"components": list(map(entry_of, self.components)), "spread": self.spread}

    @classmethod
    def from_entry(cls, entry: Any, code: object = None) -> "Function":
        """Undo `entry`. `code` is what the user passed to `load` because no file can hold it."""
        saved = decoded(entry, _Entry)
        return cls((rebuilt(each, Component, code) for each in saved.components), saved.spread)


class _Entry(Struct):
    components: list[dict[str, Any]]
    spread: Array
