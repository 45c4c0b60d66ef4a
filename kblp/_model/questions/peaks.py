"""Judge `unimodal`, which says that there is some place up to which f rises, and then falls."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from kblp._enforce.decision import Question
from kblp._model.judging import Finding, Judge
from kblp._rules.regions.region import Region
from kblp._rules.shapes import Peak
from kblp._util.numerics import Array, Mask

_SAMPLES = 2**15  # of the slope. They place a lone peak as closely as the usual tolerance needs
_ATTEMPTS = 8  # at a place. Each that fails rules out what lies on one side of it
_HALVINGS = 52  # of the feature's range, down to rounding
_JUMP = 1e100  # the slope that stands for a step


def single_peak(judge: Judge, question: Question) -> Finding:
    """Try the place that suits the slopes best, and add to them any that speaks against it.

    The claim is broken only if two slopes break it wherever the peak is: a fall, and a later rise.
    """
    # A wrong slope counts for less near the peak. How near must not grow with the region.
    domain = judge.fit.domain
    peak = cast(Peak, question.claim)
    peak = replace(peak, turn=min(peak.turn, peak.on(domain, domain).turn))
    region = question.region
    points = region.sample(_SAMPLES)
    points = np.vstack([points, _in_domain(points, region, domain, peak.axis)])
    slopes = question.prediction(points, (peak.axis,))
    places = points[:, peak.axis]
    for _ in range(_ATTEMPTS):
        place, unavoidable = _best_place(peak, places, slopes)
        statement = replace(question.statement, claims=(peak.between(place, place),))
        placed = replace(question, statement=statement)
        found = judge.finding(placed)
        if not found.broken or unavoidable > judge.allowed(placed):
            return found
        slope = question.prediction(found.at[None], (peak.axis,))
        step = math.copysign(_JUMP, found.at[peak.axis] - place)
        slopes = np.append(slopes, step if math.isinf(found.worst) else slope)
        places = np.append(places, found.at[peak.axis])
    return found._replace(broken=False)


def _in_domain(points: Array, region: Region, domain: Array, axis: int) -> Array:
    """Spread some points over the domain along one feature, of which a wide region has few."""
    points = points.copy()
    points[:, axis] = np.linspace(domain[axis, 0], domain[axis, 1], len(points))
    return points[region.contains(points)]


def _best_place(peak: Peak, places: Array, slopes: Array) -> tuple[float, float]:
    """Return the place of the peak at which some slopes break the claim least, and by how much."""

    def worst(place: float, chosen: Mask) -> float:
        violations = slopes[chosen] * np.tanh((places[chosen] - place) / peak.turn)
        return float(violations.max(initial=-np.inf))

    low = peak.low
    high = peak.high
    for _ in range(_HALVINGS):
        middle = low / 2 + high / 2
        if worst(middle, slopes < 0) > worst(middle, slopes > 0):
            high = middle
        else:
            low = middle
    return min(((end, worst(end, ~np.isnan(slopes))) for end in (low, high)), key=lambda x: x[1])
