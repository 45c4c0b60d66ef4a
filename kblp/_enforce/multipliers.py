"""Lagrangian relaxation of a region's condition on one box.

Where planes g are ≤ 0, a violation v is at most v − λ·g, for any λ ≥ 0. Kelley's method (1960)
finds a good λ: the best for a few points, to which each round adds that where v − λ·g is largest.
"""

from typing import NamedTuple, cast

import numpy as np

from kblp._enforce.formulas import expand
from kblp._rules.regions.piece import Piece
from kblp._rules.text.condition import Comparison, Condition
from kblp._util.deferred import optimize
from kblp._util.intervals import Interval
from kblp._util.numerics import EPS, Array, or_one
from kblp._util.taylor import coordinates

# Of the values' range, per range of a plane. A larger multiplier is needed only where no point is.
_LARGEST = 1e4


class Relaxed(NamedTuple):
    """The `multipliers`, and the mixture of some points that meets the planes with most `value`."""

    multipliers: Array
    weights: Array
    value: float


def planes_under(piece: Piece, box: Array) -> Array:
    """Return rows (a, c) such that a·x + c ≤ 0 at the piece's points in a box (d, 2)."""
    ties = piece.ties - np.eye(len(box) + 1)[piece.tied]
    planes = [*ties, *-ties]
    features = coordinates(Interval(*box.T[:, None]))
    middle = np.array([each.value[0] for each in features])
    radius = np.array([each.gradient.sum() for each in features])
    for part in cast(Condition, piece.constraints).parts:
        if isinstance(part, Comparison):
            with np.errstate(all="ignore"):
                g = expand(part.g, features)
                slopes = g.gradient[0] / or_one(radius)
                bent = g.quadratic_size.sum() + g.error.sum()
                planes.append(np.append(slopes, g.value[0] - slopes @ middle - bent))
    rows = np.reshape(planes, (-1, len(box) + 1))
    rows = rows[np.isfinite(rows).all(axis=1)]
    rows[:, -1] -= (len(box) + 16) * EPS * (np.abs(rows) @ np.append(np.abs(box).max(axis=1), 1))
    return rows


def relaxed(values: Array, g: Array) -> Relaxed:
    """Minimise over λ the largest of values − g·λ, given values (k,) and planes there (k, n)."""
    if not g.shape[1]:
        return Relaxed(np.zeros(0), np.eye(len(values))[values.argmax()], float(values.max()))
    unit = float(np.ptp(values)) or 1.0
    sizes = or_one(np.abs(g).max(axis=0))
    answer = optimize.linprog(
        np.append(1.0, np.zeros(len(sizes))),
        A_ub=-np.column_stack([np.ones(len(values)), g / sizes]),
        b_ub=(values.max() - values) / unit,
        bounds=[(None, None), *[(0, _LARGEST)] * len(sizes)],
    )
    assert answer.x is not None  # λ = 0 is feasible, and λ is bounded
    multipliers = answer.x[1:].clip(min=0.0) * unit / sizes
    return Relaxed(multipliers, -answer.ineqlin.marginals, float((values - g @ multipliers).max()))
