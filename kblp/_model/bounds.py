"""The hard, constant bounds on f, at which an interval may be cut."""

from collections.abc import Collection, Iterator

import numpy as np

from kblp._data.rows import Rows
from kblp._model.fit import Fit
from kblp._model.uncertainty import Side
from kblp._prediction.guard import Unsaved
from kblp._rules.clipping import bound_of
from kblp._rules.statement import Sense
from kblp._util.numerics import Array, Mask


def crossed_by(fit: Fit, rows: Rows) -> tuple[Side, ...]:
    """Return the bounds beyond which some y lies."""
    with np.errstate(divide="ignore"):  # a count of 0 is below every bound on the log
        values = fit.family.link.forward(rows.y)
    crossed = []
    for side, bound, inside in _bounds(fit, rows.X):
        beyond = values < bound if side[1] == ">=" else values > bound
        if (beyond & inside).any():
            crossed.append(side)
    return tuple(crossed)


def cut(fit: Fit, points: Array, ends: Array, ignored: Collection[Side]) -> Array:
    """Return intervals (m, 2) in the units of y, cut at all the bounds that are not `ignored`."""
    ends = ends.copy()
    for side, bound, inside in _bounds(fit, points):
        if side not in ignored:
            nearer = np.maximum if side[1] == ">=" else np.minimum
            ends[inside] = nearer(ends[inside], fit.family.link.inverse(bound))
    return ends


def _bounds(fit: Fit, points: Array) -> Iterator[tuple[Side, float, Mask]]:
    """Yield each bound's name, its value on the link's scale, and the points where it holds."""
    everywhere = np.ones(len(points), bool)
    senses: tuple[Sense, Sense] = ">=", "<="
    for end, sense in enumerate(senses):
        yield (None, sense), fit.cutoff.limits[end], everywhere
        for own in fit.cutoff.levels:
            limits = own.table[own.rows(points), end]
            for limit in np.unique(limits).tolist():
                yield (f"{limit!r} by feature {own.feature}", sense), limit, limits == limit
    for k, statement in enumerate(fit.statements):
        if isinstance(statement, Unsaved) or not statement.guaranteed:
            continue
        box = statement.box
        for claim in statement.claims:
            bound = bound_of(claim)
            # An anchor pins the mean, and says nothing of the noise.
            if bound is None or (claim.sense == "==" and statement.where is not None):
                continue
            known = np.where(np.isnan(points), box[:, 0] - np.ptp(box, axis=1) - 1, points)
            inside = statement.covers(known)
            yield from (((k, side.sense), bound, inside) for side in claim.sides)
