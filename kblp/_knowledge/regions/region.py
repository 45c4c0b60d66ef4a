"""Where a statement applies: the points of a box that meet its condition."""

from collections.abc import Sequence

import numpy as np

from kblp._knowledge.regions.narrowing import narrow
from kblp._knowledge.regions.piece import Piece, make_piece
from kblp._knowledge.regions.sampling import Sampler, explore
from kblp._knowledge.statement import Statement
from kblp._knowledge.text.condition import ROUNDING, Condition
from kblp._util.errors import InputError
from kblp._util.inputs import Array, Mask
from kblp._util.mesh import mesh_chunks

# The share of a sample that is split equally between the pieces, so that none goes without.
_RESERVED = 1 / 32
_MAX_MESH_POINTS = 2**18


def statement_box(statement: Statement, domain: Array, fixed: Mask) -> Array:
    """Widen the domain (d, 2), except along `fixed` features, to the condition's limits."""
    box = domain.copy()
    if not isinstance(statement.where, Condition):
        return box
    named = [step.value for c in statement.where.comparisons() for step in c.gap.steps]
    for alternative in statement.where.alternatives():
        limits = narrow(alternative, np.tile([-np.inf, np.inf], (len(box), 1)))
        if limits is None:
            continue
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
    parts
        One `Piece` per alternative of the condition that is not known to be empty.
    """

    def __init__(self, statement: Statement, box: Array, feature_names: Sequence[str]) -> None:
        self.statement = statement
        self.parts = _split(statement, box)
        curved = [comparison.gap for piece in self.parts for comparison in piece.curved]
        if curved and statement.mesh is None:
            raise curved[0].source.error(
                curved[0].steps[-1].span,
                f"{statement.name!r} has a curved equality in its condition, on which no points "
                "can be placed automatically; give a mesh of points that meet it",
            )
        # Narrowing may have cut away points at which the condition is undefined.
        statement.covers(np.random.default_rng(0).uniform(box[:, 0], box[:, 1], (256, len(box))))
        samplers = [] if curved else [explore(piece) for piece in self.parts]
        self._samplers = [sampler for sampler in samplers if sampler is not None]
        self._listed = np.zeros((0, len(box))) if self._samplers else _mesh_points(statement, box)
        if not self.parts or not (self._samplers or len(self._listed)):
            limits = zip(feature_names, box, strict=True)
            raise InputError(
                f"the region of {statement.name!r} is empty: no point was found that meets its "
                f"condition with {', '.join(f'{x} in [{a:g}, {b:g}]' for x, (a, b) in limits)}; "
                "check the condition, or widen the box with domain"
            )
        corners = np.hstack([*self.pieces, self._listed.T])
        self.box: Array = np.column_stack([corners.min(axis=1), corners.max(axis=1)])
        self._shares = self._volume_shares()

    @property
    def pieces(self) -> tuple[Array, ...]:
        """One box (d, 2) per alternative of the condition. Together they cover the region."""
        return tuple(piece.box for piece in self.parts)

    def contains(self, points: Array) -> Mask:
        """Tell which points (ℓ, d) are in the region; shape (ℓ,)."""
        inside = np.asarray(((points >= self.box[:, 0]) & (points <= self.box[:, 1])).all(axis=1))
        inside[inside] = self.statement.covers(points[inside])
        return inside

    def sample(self, n: int, seed: int = 0) -> Array:
        """Return about n evenly spread points of the region, fewer if it has fewer."""
        if not self._samplers:
            order = np.random.default_rng(seed).permutation(len(self._listed))
            return self._listed[np.sort(order[:n])]
        found = []
        for k, (sampler, share) in enumerate(zip(self._samplers, self._shares, strict=True)):
            points = sampler.sample(max(1, round(n * share)), seed)
            found.append(points[~self._in_earlier(k, points)])
        points = np.concatenate(found)
        return points[self.contains(points)]

    def project(self, inside: Array, trial: Array) -> Array:
        """Return points of the region near the trials, which are moves from points inside it.

        All three have shape (ℓ, d). A move stays in a piece that it started in.
        """
        width = self.box[:, 1] - self.box[:, 0]
        width[width == 0] = np.inf
        best, distance = inside.copy(), np.full(len(inside), np.inf)
        for piece in self.parts:
            alone = len(self.parts) == 1
            rows = np.arange(len(inside)) if alone else np.flatnonzero(piece.contains(inside))
            moved, arrived = piece.pull(trial[rows])
            if not arrived.all():
                lost = rows[~arrived]
                moved[~arrived] = piece.advance(inside[lost], piece.settle(trial[lost]))
            away = (((moved - trial[rows]) / width) ** 2).sum(axis=1)
            better = (away < distance[rows]) & self.contains(moved)
            best[rows[better]], distance[rows[better]] = moved[better], away[better]
        return best

    def _in_earlier(self, k: int, points: Array) -> Mask:
        """Tell which points of the k-th sampler's piece an earlier one accounts for."""
        covered, own = np.zeros(len(points), dtype=bool), self._samplers[k].piece
        for piece in (sampler.piece for sampler in self._samplers[:k]):
            touches = (piece.box[:, 0] <= own.box[:, 1]) & (own.box[:, 0] <= piece.box[:, 1])
            if len(piece.free) == len(own.free) and touches.all():
                covered |= piece.contains(points)
        return covered

    def _volume_shares(self) -> Array:
        """Return how many points to draw from each piece, per point wanted."""
        if len(self._samplers) < 2:
            return np.ones(len(self._samplers))
        width = self.box[:, 1] - self.box[:, 0]
        dimension = max(len(sampler.piece.free) for sampler in self._samplers)

        def log_volume(sampler: Sampler) -> float:
            piece = sampler.piece
            if len(piece.free) < dimension:
                return -np.inf
            return sampler.log_share + float(np.log(piece.width / width[piece.free]).sum())

        logs = np.array([log_volume(sampler) for sampler in self._samplers])
        volumes = np.exp(logs - logs.max())
        own = [
            1 - self._in_earlier(k, sampler.piece.place(sampler.seeds)).mean()
            for k, sampler in enumerate(self._samplers)
        ]
        return np.asarray(np.maximum(volumes / (volumes @ own), _RESERVED / len(volumes)))


def _split(statement: Statement, box: Array) -> tuple[Piece, ...]:
    where = statement.where or Condition(())
    if isinstance(where, Condition):
        narrowed = [(way, narrow(way, box)) for way in where.alternatives()]
        pieces = [make_piece(way, tight) for way, tight in narrowed if tight is not None]
    else:
        pieces = [make_piece(where, box)]
    return tuple(piece for piece in pieces if piece is not None)


def _mesh_points(statement: Statement, box: Array) -> Array:
    """Return the points of the statement's own mesh that meet its condition, up to a limit."""
    found = [np.zeros((0, len(box)))]
    for chunk in () if statement.mesh is None else mesh_chunks(statement.mesh):
        found.append(chunk[statement.covers(chunk)])
        if sum(map(len, found)) >= _MAX_MESH_POINTS:
            break
    return np.concatenate(found)
