"""Knots for rules that say f is the same after a reflection, a shift or an exchange of features.

A spline equals its mirror image only if the knots do too. With any others, such a rule would leave
nothing but a parabola.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kblp._rules.statement import Statement
from kblp._rules.text.expression import Expression
from kblp._util.numerics import Array

KNOTS = 21  # odd, so that one lies on the mirror
MAX_PERIODS = 16
PIECES_PER_PERIOD = 8  # the product keeps to the most knots that any curve has


class _Mirror(NamedTuple):
    """An equality reads f with the feature `moved` at sign·`source` + shift."""

    moved: int
    source: int
    sign: float
    shift: float


def symmetric_knots(statements: Sequence[Statement], ends: Array) -> dict[int, Array]:
    """Return even knots for the mirrored features. They span `ends` (d, 2) and its images."""
    mirrors = {mirror for each in statements for mirror in _mirrors(each, len(ends))}
    shifts = {m for m in mirrors if m.moved == m.source and m.sign == 1}
    mirrors -= shifts
    ends = ends.copy()
    for moved, source, sign, shift in sorted(mirrors) * len(mirrors):  # images of images too
        both = np.append(ends[moved], sign * ends[source] + shift)
        ends[moved] = both.min(), both.max()
        ends[source] = np.sort(sign * (ends[moved] - shift))
    knots = {j: np.linspace(ends[j, 0], ends[j, 1], KNOTS) for m in mirrors for j in m[:2]}
    for j, _, _, shift in sorted(shifts):
        low, high = ends[j] + (min(shift, 0), max(shift, 0))
        if 0 < high - low <= MAX_PERIODS * abs(shift):
            periods = math.ceil((high - low) / abs(shift))
            pieces = periods * max(PIECES_PER_PERIOD, 2 * KNOTS // periods)
            knots[j] = np.linspace(low, low + periods * abs(shift), pieces + 1)
    return knots


def _mirrors(statement: Statement, features: int) -> Iterator[_Mirror]:
    terms = (term for claim in statement.claims if claim.sense == "==" for term in claim.terms)
    for moved, place in (move for term in terms for move in term.moves.items()):
        line = place.affine(features) if isinstance(place, Expression) else None
        if line is not None and np.count_nonzero(line[:-1]) == 1:
            source = int(np.abs(line[:-1]).argmax())
            if abs(line[source]) == 1:
                yield _Mirror(moved, source, float(line[source]), float(line[-1]))
