"""Where a prediction has a step or a corner, a derivative is infinite. No sample would show that.

A claim on derivatives holds there if the same claim, with one derivative less and no bound, holds
of the jump: `increasing` allows a step up, and `convex` a corner at which the slope rises.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kblp._enforce.levels import negated, read_at
from kblp._prediction.prediction import Prediction
from kblp._rules.everywhere import places_read
from kblp._rules.regions.region import Region
from kblp._rules.regions.splitting import pieces_of
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Claim, Sense, Statement
from kblp._rules.units import claim_size, normalized
from kblp._util.numerics import Array

_MAX_SEAMS = 32  # that are proved, one by one. With more, one of them all but surely goes wrong
_SAMPLES = 2048  # lines along which a search looks for jumps
_HALVINGS = 64  # of a line that crosses a limit, until its ends are a rounding apart


class Seams(NamedTuple):
    """Along a feature, at some places, a claim must be true of the jump in its terms."""

    feature: int
    places: Array
    claim: Claim

    def around(self, before: Array, after: Array) -> tuple[Array, Array]:
        """Return the places that a region must hold, for a jump between two floats to count.

        A corner on the region's edge does not count, since only one side of it is within.
        """
        if not any(self.feature in term.axes for term in self.claim.terms):
            return before, after
        return np.nextafter(before, -np.inf), np.nextafter(after, np.inf)

    def between(self, low: float, high: float) -> Array:
        """Return the places that count within a range."""
        before, after = self.around(np.nextafter(self.places, -np.inf), self.places)
        return self.places[(low <= before) & (after <= high)]


def seams_of(prediction: Prediction, claim: Claim, categories: tuple[int, ...]) -> Iterator[Seams]:
    """Yield what a claim says of jumps. Those of joint convexity are said by its features' own."""
    along = {k for term in claim.terms for k in term.axes} - {*categories}
    for k in () if isinstance(claim, Curvature) else sorted(along):
        moving = [t for t in claim.terms if k not in t.moves or callable(t.moves[k])]
        # The derivative of a step is a spike, and that of a spike has both signs.
        senses: dict[int, Sense] = {1: claim.sense, 2: "=="}
        for times, sense in senses.items():
            terms = [t for t in moving if t.axes.count(k) >= times]
            lowered = tuple(replace(t, axes=_without(t.axes, k, times)) for t in terms)
            if lowered:
                sloped = any(k in term.axes for term in lowered)
                places = prediction.corners(k) if sloped else prediction.steps(k)
                yield Seams(k, places, Claim(lowered, sense, 0.0))


def statements_at_seams(prediction: Prediction, statement: Statement) -> list[Statement] | None:
    """Return what a lone claim says of the jumps at fixed places, or None if that is too much."""
    (claim,) = statement.claims
    found = []
    for seams in seams_of(prediction, claim, statement.whole):
        k, _, lowered = seams
        places = seams.between(*places_read(statement)[k])
        if len(places) > _MAX_SEAMS or (len(places) and any(k in t.moves for t in lowered.terms)):
            return None
        pieces = pieces_of(statement.where, statement.box)
        first = min(piece.box[k, 0] for piece in pieces)
        last = max(piece.box[k, 1] for piece in pieces)
        for place in seams.between(first, last).tolist():
            before = float(np.nextafter(place, -np.inf))
            after = (read_at(term, k, place) for term in lowered.terms)
            terms = (*after, *(negated(read_at(term, k, before)) for term in lowered.terms))
            box = statement.box.copy()
            box[k] = place
            confined = statement.confined | claim.present
            jump = replace(lowered, terms=terms)
            found.append(replace(statement, claims=(jump,), box=box, confined=confined))
    return [each for each in found if pieces_of(each.where, each.box)]


def broken_seam(prediction: Prediction, claim: Claim, region: Region, tol: float) -> Array | None:
    """Search for a point (d,) at which a jump breaks a claim. `tol` is in the units of f."""
    spread = prediction.f.spread
    for seams in seams_of(prediction, claim, region.statement.whole):
        k, places, lowered = seams
        if not _moves_along(lowered, k, len(spread)):
            continue
        low, high = region.box[k]
        places = np.append(places, prediction.guard.edges(k) if prediction.guard else ())
        places = places[(low < places) & (places <= high)]
        pairs = [_at_places(region, k, places), _at_limits(prediction, lowered, region, k)]
        before, after = np.concatenate(pairs, axis=1)
        wider = np.stack([before, after])
        wider[..., k] = seams.around(before[:, k], after[:, k])
        inside = region.contains(wider[0]) & region.contains(wider[1])
        if inside.any():
            scaled = normalized(lowered, spread)
            before = before[inside]
            after = after[inside]
            jumps = scaled.values(prediction, after) - scaled.values(prediction, before)
            wrong = np.abs(jumps) if lowered.sense == "==" else -lowered.sign * jumps
            if (wrong > tol * claim_size(scaled, after, spread)).any():
                return np.asarray(after[np.nanargmax(wrong)])
    return None


def _moves_along(claim: Claim, k: int, features: int) -> bool:
    """Tell whether a move along a feature moves each place that a claim reads just as much."""
    for j, place in claim.moves:
        if callable(place) and (j == k or k in place.features):
            line = place.affine(features)
            if j != k or line is None or line[k] != 1:
                return False
    return True


def _without(axes: tuple[int, ...], feature: int, times: int) -> tuple[int, ...]:
    first = axes.index(feature)
    return axes[:first] + axes[first + times :]


def _at_places(region: Region, k: int, places: Array) -> Array:
    """Return points just before and at some places along a feature; shape (2, ℓ, d)."""
    if not len(places):
        return np.zeros((2, 0, len(region.box)))
    points = _sample(region)
    points = np.resize(points, (max(len(points), len(places)), len(region.box)))
    pairs = np.stack([points, points])
    pairs[1, :, k] = np.resize(places, len(points))
    pairs[0, :, k] = np.nextafter(pairs[1, :, k], -np.inf)
    return pairs


def _at_limits(prediction: Prediction, claim: Claim, region: Region, k: int) -> Array:
    """Return points on both sides of where some term's value meets a limit; shape (2, ℓ, d)."""
    if prediction.is_linear:
        return np.zeros((2, 0, len(region.box)))

    def sides(points: Array) -> Array:
        return np.array([prediction.cut_side(term.location(points)) for term in claim.terms])

    start = _sample(region)
    end = start.copy()
    end[:, k] = np.random.default_rng(0).permutation(start[:, k])
    before = np.minimum(start, end)
    after = np.maximum(start, end)
    own = sides(before)
    crossing = (own != sides(after)).any(axis=0)
    before = before[crossing]
    after = after[crossing]
    for _ in range(_HALVINGS if crossing.any() else 0):
        middle = before / 2 + after / 2
        same = (sides(middle) == own[:, crossing]).all(axis=0)[:, None]
        before = np.where(same, middle, before)
        after = np.where(same, after, middle)
    return np.stack([before, after])


def _sample(region: Region) -> Array:
    points = region.sample(_SAMPLES // 2)
    return np.vstack([points, region.onto_faces(points)])
