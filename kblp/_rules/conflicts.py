"""Find two hard statements that plainly contradict each other, without a solver.

They do if they bound the same terms, up to a factor, and at a point where both hold, the lower
bound is above the upper. Such a point is always exhibited, so no false conflict is named. A search
may miss one, which is then left to the solver.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import TypeAlias, cast

import numpy as np

from kblp._data.features import Feature, spell_point
from kblp._data.mesh import mesh_box
from kblp._rules.regions.overlaps import common_points, touching
from kblp._rules.regions.region import Region, mesh_points
from kblp._rules.statement import Claim, Statement
from kblp._rules.text.condition import Comparison, Condition
from kblp._rules.text.expression import Expression, build, number
from kblp._util.errors import InfeasibleKnowledge
from kblp._util.intervals import Interval
from kblp._util.numerics import Array, Mask

Tolerance: TypeAlias = Callable[[Claim, Array], float]
"""By how much a claim may be broken, given some of the points (ℓ, d) at which it holds."""

_ROUNDING = 1e-13  # factors are matched to 14 digits
_SAMPLES = 32  # per bound, at which all the bounds on the same terms are compared
_SEARCH = 2**13  # one search of an overlap takes about as long as testing this many mesh points
_BUDGET = 40 * _SEARCH  # about a second


def require_no_conflict(
    statements: Iterable[Statement],
    regions: Mapping[Statement, Region],
    features: Sequence[Feature],
    tolerance: Tolerance,
) -> None:
    """Raise InfeasibleKnowledge if two hard statements, or one alone, are in plain conflict.

    `regions` must hold every hard statement that has claims and no mesh.
    """
    groups: dict[object, list[_Bound]] = defaultdict(list)
    for k, statement in enumerate(s for s in statements if s.hard and s.claims):
        place = regions[statement] if statement.mesh is None else _Mesh(statement, len(features))
        sample = cache(partial(place.sample, _SAMPLES))
        for claim in (claim for claim in statement.claims if type(claim) is Claim):
            terms, factor = _normalised(claim)
            signs = {">=": [1], "<=": [-1], "==": [1, -1]}[claim.sense]
            groups[terms] += [
                _Bound(k, place, sample, claim, s / abs(factor), s * factor > 0, tolerance)
                for s in signs
            ]
    categories = [k for k, feature in enumerate(features) if feature.levels is not None]
    for bounds in groups.values():
        for compared, points in _trials(bounds):
            points[:, categories] = points[:, categories].round()
            _compare(compared, points, features)


class _Mesh:
    """The points at which a statement with a mesh holds. It stands in for a `Region`."""

    def __init__(self, statement: Statement, features: int) -> None:
        assert statement.mesh is not None
        self.statement, self._features, self.box = statement, features, mesh_box(statement.mesh)

    @cached_property
    def points(self) -> Array:
        return mesh_points(self.statement, self._features)

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(_as_keys(self.points))

    def sample(self, n: int) -> Array:
        return self.points[:: 1 + len(self.points) // n]

    def contains(self, points: Array) -> Mask:
        keys = _as_keys(points)
        return np.asarray(
            self._sorted.searchsorted(keys) < self._sorted.searchsorted(keys, "right")
        )


def _as_keys(points: Array) -> Array:
    """Return each point as one sortable item."""
    rows = np.ascontiguousarray(points + 0.0)  # -0.0 equals 0.0, but not as bytes
    return rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()


@dataclass(frozen=True, eq=False)
class _Bound:
    """scale·target(x) ≤ T if `lower`, and ≤ −T if not, where T is the group's sum of terms.

    So a lower and an upper bound are in conflict where their values add up to more than zero.
    """

    order: int  # of the statement, among the user's
    place: Region | _Mesh
    sample: Callable[[], Array]
    claim: Claim
    scale: float
    lower: bool
    tolerance: Tolerance

    @cached_property
    def slack(self) -> float:
        return abs(self.scale) * self.tolerance(self.claim, self.sample())

    @property
    def highest(self) -> float:
        """At least the largest value anywhere."""
        target = self.claim.target
        if isinstance(target, Expression):
            ends = target.enclose(Interval(*self.place.box.T[:, None]))
            return max(self.scale * float(ends.low[0]), self.scale * float(ends.high[0]))
        return np.inf if callable(target) else self.scale * target

    @property
    def boxes(self) -> Array:
        place = self.place
        return place.boxes if isinstance(place, Region) else place.box[None]

    def values(self, points: Array) -> Array:
        """Return the value less the tolerance, or −∞ where the statement says nothing; (ℓ,)."""
        values, inside = np.full(len(points), -np.inf), self.place.contains(points)
        if inside.any():
            exact = self.scale * self.claim.targets(points[inside])
            values[inside] = exact - self.slack - _ROUNDING * np.abs(np.nan_to_num(exact))
        return values


def _normalised(claim: Claim) -> tuple[object, float]:
    """Return a key that all multiples of the claim's terms share, and which multiple this is."""
    terms = sorted(claim.terms, key=lambda term: hash(replace(term, coefficient=1.0)))
    factors = [term.coefficient for term in terms if not callable(term.coefficient)]
    if len(factors) < len(terms):
        return tuple(terms), 1.0
    ratios = tuple(f"{factor / factors[0]:.14g}" for factor in factors)
    return (ratios, *(replace(term, coefficient=1.0) for term in terms)), factors[0]


def _trials(bounds: list[_Bound]) -> Iterator[tuple[list[_Bound], Array]]:
    """Yield bounds that may cross, each time with points at which to compare them."""
    lower = np.array([bound.lower for bound in bounds])
    if lower.all() or not lower.any():
        return
    highest = np.array([bound.highest for bound in bounds])
    doubtful = (lower[:, None] > lower) & (highest[:, None] > -highest)
    if doubtful.any():
        doubtful &= touching([bound.boxes for bound in bounds])
    pairs = [(bounds[j], bounds[k]) for j, k in np.argwhere(doubtful)]
    pairs = [(low, high) for low, high in pairs if low.claim is not high.claim]
    if suspects := list(dict.fromkeys(bound for pair in pairs for bound in pair)):
        samples = dict.fromkeys(bound.sample for bound in suspects)  # one for each statement
        yield suspects, np.concatenate([sample() for sample in samples])
    plain = {bound: _is_plain(bound) for bound in suspects}
    work = 0
    for low, high in sorted(pairs, key=lambda pair: -plain[pair[0]] - plain[pair[1]]):
        if work > _BUDGET:
            return
        points = _candidates(low, high)
        work += max(len(points), _SEARCH)
        yield [low, high], points


def _is_plain(bound: _Bound) -> bool:
    """Tell whether this is a constant on boxes. Two doubtful ones are all but sure to cross."""
    boxes = isinstance(bound.place, Region) and all(piece.is_box for piece in bound.place.pieces)
    return boxes and not callable(bound.claim.target)


def _candidates(low: _Bound, high: _Bound) -> Array:
    """Return points at which both bounds may hold and cross; shape (ℓ, d)."""
    if isinstance(low.place, Region) and isinstance(high.place, Region):
        return common_points(low.place, high.place, _crossing(low, high))
    meshes = [bound.place.points for bound in (low, high) if isinstance(bound.place, _Mesh)]
    return min(meshes, key=len).copy()


def _crossing(*bounds: _Bound) -> Condition | None:
    """Return the condition that two bounds cross by twice their tolerance, if it is a formula."""
    targets = [bound.claim.target for bound in bounds]
    formulas = [target for target in targets if isinstance(target, Expression)]
    if not formulas or len(formulas) < sum(map(callable, targets)):
        return None  # a user's callable need have no value outside its region
    source, span = formulas[0].source, formulas[0].steps[-1].span
    gap = number(2 * sum(bound.slack for bound in bounds), span, source)
    for bound, target in zip(bounds, targets, strict=True):
        formula = (
            target if isinstance(target, Expression) else number(cast(float, target), span, source)
        )
        gap = build("-", span, gap, build("*", span, number(bound.scale, span, source), formula))
    return Condition((Comparison(gap),))


def _compare(bounds: list[_Bound], points: Array, features: Sequence[Feature]) -> None:
    """Raise if the highest lower bound is above the lowest upper bound at one of the points."""
    values = np.array([bound.values(points) for bound in bounds])
    lower = np.array([[bound.lower] for bound in bounds])
    sides = np.where(lower, values, -np.inf), np.where(lower, -np.inf, values)
    crossed = sides[0].max(axis=0) > -sides[1].max(axis=0)
    if not crossed.any():
        return
    at = int(crossed.argmax())
    rows = sorted((side[:, at].argmax() for side in sides), key=lambda row: bounds[row].order)
    amount = sum(float(values[row, at]) + bounds[row].slack for row in rows)
    names = tuple(dict.fromkeys(bounds[row].place.statement.name for row in rows))
    quoted = " and ".join(map(repr, names))
    raise InfeasibleKnowledge(
        f"the hard knowledge {quoted} cannot be met: at {spell_point(points[at], features)}, a "
        f"lower bound is {amount:.3g} above an upper bound. Correct a bound, keep the regions "
        "apart (they include their edges), or soften a statement with nu or weight",
        names,
        tuple(map(float, points[at])),
    )
