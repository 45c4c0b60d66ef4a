"""Where a statement applies: the points of a box that meet its condition."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kblp._data.mesh import mesh_chunks
from kblp._rules.regions.contraction import hull
from kblp._rules.regions.sampling import POPULATION, PieceSampler, locate
from kblp._rules.regions.splitting import alternatives, pieces_of, unknown_levels
from kblp._rules.statement import Statement, rounded
from kblp._rules.text.condition import ROUNDING, Condition
from kblp._util.deferred import special
from kblp._util.errors import InputError
from kblp._util.numerics import Array, Mask, has_nan, or_one, outside

# The share of a sample that is split equally between the pieces, so that none goes without.
_RESERVED = 1 / 32
_OVERSHOOT = 1.1  # puts points at the ends of a region of one dimension too
LARGEST = 1e300  # of a coordinate: sums of widths must not overflow
_MAX_MESH_POINTS = 2**18
_MOVED_EDGES = ". Rows lie on an edge of < or >, so the region would start at the next row"


def statement_box(statement: Statement, domain: Array, fixed: Mask) -> Array:
    """Widen the domain (d, 2), except along `fixed` features, to the condition's limits."""
    box = domain.copy()
    if not isinstance(statement.where, Condition):
        return box
    fixed = fixed | np.isin(range(len(box)), unknown_levels(statement.where))
    named = {step.value for c in statement.where.comparisons() for step in c.g.postfix}
    for limits, _, _ in alternatives(statement.where, np.full_like(box, np.inf) * [-1, 1]):
        for axis, side in np.argwhere(np.isfinite(limits) & ~fixed[:, None]):
            limit = limits[axis, side]
            # A derived limit was rounded out of the region; the box must reach into it.
            exact = limit in named or limits[axis, 0] == limits[axis, 1]
            reach = limit if exact else limit + ROUNDING * abs(limit) * (1 - 2 * side)
            box[axis] = min(box[axis, 0], limit, reach), max(box[axis, 1], limit, reach)
    return box


class Region:
    """The points of a box that meet a statement's condition.

    Attributes
    ----------
    statement
        The statement.
    box
        A box round the whole region, of shape (d, 2). An anchored feature has low == high.
    pieces
        One `Piece` per alternative of the condition that is not known to be empty.
    """

    def __init__(
        self,
        statement: Statement,
        box: Array,
        feature_names: Sequence[str],
        X: Array | None = None,
    ) -> None:
        huge = np.abs(box).max(axis=1) > LARGEST
        if huge.any():
            raise InputError(
                f"the box of {statement.name!r} reaches beyond ±{LARGEST:g} along "
                f"{feature_names[huge.argmax()]}; give a smaller domain, or smaller limits"
            )
        self.statement = statement
        self.pieces = pieces_of(statement.where, box)
        curved = [
            comparison.g for piece in self.pieces for comparison in piece.nonlinear_equalities
        ]
        if curved and statement.mesh is None:
            raise curved[0].source.error(
                curved[0].span,
                f"{statement.name!r} has a curved equality in its condition, on which no points "
                "can be placed automatically; give a mesh of points that meet it",
            )
        # Raise if the condition is undefined somewhere: contraction may have cut that part away.
        statement.covers(np.random.default_rng(0).uniform(box[:, 0], box[:, 1], (256, len(box))))
        found = not curved and (any(piece.is_box for piece in self.pieces) or self._samplers)
        no_points = np.zeros((0, len(box)))
        self._listed = no_points if found else mesh_points(statement, len(box))
        if not self.pieces or not (found or len(self._listed)):
            limits = zip(feature_names, box, strict=True)
            raise InputError(
                f"the region of {statement.name!r} is empty: no point was found that meets its "
                f"condition with {', '.join(f'{x} in [{a:g}, {b:g}]' for x, (a, b) in limits)}; "
                "check the condition, or fit with a wider domain"
                + (_MOVED_EDGES if statement.edges else "")
            )
        listed = np.stack([self._listed, self._listed], axis=2)
        self.box: Array = hull(np.concatenate([self.boxes, listed]))
        self._X = no_points if X is None else X

    @cached_property
    def rows(self) -> Array:
        """The training rows in the region; shape (m, d)."""
        return self._X[self.contains(self._X)]

    @property
    def boxes(self) -> Array:
        """The pieces' boxes, which together cover the region; shape (pieces, d, 2)."""
        return np.array([piece.box for piece in self.pieces])

    @cached_property
    def widths(self) -> Array:
        """The unit of distance along each feature: the box's width, or else 1; shape (d,)."""
        return or_one(np.ptp(self.box, axis=1))

    @property
    def dimension(self) -> int:
        """The most features that vary in any piece."""
        return int(np.count_nonzero(np.ptp(self.boxes, axis=2), axis=1).max())

    def contains(self, points: Array) -> Mask:
        """Tell which points (ℓ, d) are in the region; shape (ℓ,).

        A missing feature is in the box, unless a mesh covers only a part of its range.
        """
        inside = np.asarray(~outside(points, self.box).any(axis=1))
        inside &= ~has_nan(points[:, sorted(self.statement.confined)])
        inside[inside] = self.statement.covers(points[inside])
        return inside

    def sample(self, n: int, seed: int = 0) -> Array:
        """Return about n evenly spread points of the region, fewer if it has fewer."""
        if len(self._listed):
            return np.random.default_rng(seed).permutation(self._listed)[:n]
        points = rounded(self._draw(n * self._shares, seed), self.statement.whole)
        return points[self.contains(points)]

    def onto_faces(self, points: Array) -> Array:
        """Spread some of the region's points over its inside and its faces, down to the corners.

        A smooth f breaks a rule on the boundary first, where an even sample has no point.
        Stretched s-fold from its piece's middle, a point keeps about 1/s of its coordinates inside.
        """
        owners = np.argmax([piece.contains(points) for piece in self.pieces], axis=0)
        middle = self.boxes.mean(axis=2)[owners]
        stretch = _OVERSHOOT * np.linspace(1, max(self.dimension, 1), len(points))[:, None]
        pushed = np.clip(middle + stretch * (points - middle), *self.box.T)
        return np.unique(self.project(points, pushed), axis=0)

    def near(self, points: Array) -> Array:
        """Return the points that are in the region, and points on its edge for the others."""
        inside = self.contains(points)
        others = points[~inside].clip(*self.box.T)
        moved = np.vstack([piece.project(others)[0] for piece in self.pieces])
        moved = rounded(moved, self.statement.whole)
        return np.vstack([points[inside], moved[self.contains(moved)]])

    def project(self, inside: Array, trial: Array) -> Array:
        """Return points of the region near the trials, which are moves from points inside it.

        All three have shape (ℓ, d). A move stays in a piece that it started in.
        """
        best = inside.copy()
        distance = np.full(len(inside), np.inf)
        for piece in self.pieces:
            alone = len(self.pieces) == 1
            rows = np.arange(len(inside)) if alone else np.flatnonzero(piece.contains(inside))
            if not len(rows):
                continue
            moved, arrived = piece.project(trial[rows])
            if not arrived.all():
                lost = rows[~arrived]
                moved[~arrived] = piece.bisect(inside[lost], piece.on_equalities(trial[lost]))
            away = (((moved - trial[rows]) / self.widths) ** 2).sum(axis=1)
            better = away < distance[rows]
            best[rows[better]] = moved[better]
            distance[rows[better]] = away[better]
        best = rounded(best, self.statement.whole)
        return np.where(self.contains(best)[:, None], best, inside)

    @cached_property
    def _samplers(self) -> list[PieceSampler]:
        return [sampler for sampler in map(locate, self.pieces) if sampler is not None]

    @cached_property
    def _dimensions(self) -> Array:
        return np.array([len(sampler.piece.free) for sampler in self._samplers])

    def _draw(self, counts: Array, seed: int) -> Array:
        """Sample each piece, but not where an earlier piece of its dimension overlaps it."""
        drawn = [
            sampler.sample(max(1, round(count)), seed)
            for sampler, count in zip(self._samplers, counts, strict=True)
        ]
        points = np.concatenate(drawn)
        owners = np.repeat(range(len(drawn)), [len(own) for own in drawn])
        kept = np.ones(len(points), dtype=bool)
        for k, sampler in enumerate(self._samplers[:-1]):
            later = kept & (owners > k) & (self._dimensions[owners] == self._dimensions[k])
            kept[later] = ~sampler.piece.contains(points[later])
        return points[kept]

    @cached_property
    def _shares(self) -> Array:
        """How many points to draw from each piece, per point wanted."""
        if len(self._samplers) == 1:
            return np.ones(1)
        pieces = [sampler.piece for sampler in self._samplers]
        logs = np.array([np.log(piece.width / self.widths[piece.free]).sum() for piece in pieces])
        logs += [sampler.log_share for sampler in self._samplers]
        shares = special.softmax(
            np.where(self._dimensions == self._dimensions.max(), logs, -np.inf)
        )
        shares = shares.clip(min=_RESERVED / len(pieces))
        # A pilot sample tells how many points the overlaps lose.
        return np.asarray(shares * POPULATION / len(self._draw(POPULATION * shares, 0)))


def mesh_points(statement: Statement, features: int) -> Array:
    """Return the points of the statement's own mesh that meet its condition, up to a limit."""
    found = [np.zeros((0, features))]
    if statement.mesh is None:
        return found[0]
    for chunk in mesh_chunks(statement.mesh):
        found.append(chunk[statement.covers(chunk)])
        if sum(map(len, found)) >= _MAX_MESH_POINTS:
            break
    return np.concatenate(found)
