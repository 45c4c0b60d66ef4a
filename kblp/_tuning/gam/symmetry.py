"""Knots for rules that say f is the same after a reflection, a shift or an exchange of features.

A spline equals its mirror image only if the knots do too. With any others, such a rule would leave
nothing but a parabola. A period needs more: tuning sees no rule, and would take many periods for
noise. So its feature gets only the modes that repeat.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kblp._rules.everywhere import unconditional
from kblp._rules.relations import periods_of
from kblp._rules.statement import Statement
from kblp._rules.text.expression import Expression
from kblp._tuning.gam.layouts import Cycle
from kblp._util.errors import InputError
from kblp._util.numerics import Array

KNOTS = 21  # odd, so that one lies on the mirror
MAX_PERIODS = 16
PIECES_PER_PERIOD = 8  # the product keeps to the most knots that any curve has

CYCLE_KNOTS = 400  # in all, as far as each period then has from the fewest pieces to the most
MOST_PIECES = 24
MAX_CYCLES = 200  # with the fewest pieces, these have about as many knots as a file may hold


class _Mirror(NamedTuple):
    """An equality reads f with the feature `moved` at sign·`source` + shift."""

    moved: int
    source: int
    sign: float
    shift: float

    @property
    def is_shift(self) -> bool:
        return self.moved == self.source and self.sign == 1


def with_images(statements: Sequence[Statement], ends: Array) -> Array:
    """Widen the features' ranges (d, 2) to their reflections and exchanges."""
    found = (mirror for each in statements for mirror in _mirrors(each, len(ends)))
    mirrors = sorted({mirror for mirror in found if not mirror.is_shift})
    ends = ends.copy()
    for moved, source, sign, shift in mirrors * len(mirrors):  # images of images too
        both = np.append(ends[moved], sign * ends[source] + shift)
        ends[moved] = both.min(), both.max()
        ends[source] = np.sort(sign * (ends[moved] - shift))
    return ends


def symmetric_knots(statements: Sequence[Statement], ends: Array) -> dict[int, Array]:
    """Return even knots for the mirrored features. They span `ends` (d, 2), and any shift."""
    mirrors = {mirror for each in statements for mirror in _mirrors(each, len(ends))}
    shifts = {mirror for mirror in mirrors if mirror.is_shift}
    mirrors -= shifts
    knots = {j: np.linspace(ends[j, 0], ends[j, 1], KNOTS) for m in mirrors for j in m[:2]}
    for j, _, _, shift in sorted(shifts):
        low, high = ends[j] + (min(shift, 0), max(shift, 0))
        if 0 < high - low <= MAX_PERIODS * abs(shift):
            periods = math.ceil((high - low) / abs(shift))
            pieces = periods * max(PIECES_PER_PERIOD, 2 * KNOTS // periods)
            knots[j] = np.linspace(low, low + periods * abs(shift), pieces + 1)
    return knots


def cycles_of(statements: Sequence[Statement], features: int) -> dict[int, float]:
    """Return the period along each feature of which a hard rule says that f repeats everywhere."""
    claims = unconditional(statements)
    return {j: period for claim in claims for j, period in periods_of(claim, features).items()}


def cycle_layout(name: str, x: Array, ends: Array, period: float) -> Cycle:
    """Return even knots that span a feature's rows and `ends`, and a period more on each side."""
    first = np.floor(np.nanmin(x, initial=ends[0]) / period)  # so that a mirror at 0 is on a knot
    spanned = np.ceil(np.nanmax(x, initial=ends[-1]) / period) - first
    if spanned > MAX_CYCLES:
        raise InputError(
            f"a rule says that f repeats along {name!r}, which spans {spanned:,.0f} periods, and "
            f"the limit is {MAX_CYCLES}. In place of the rule, give the remainder of {name!r} "
            f"over {period:g} as the feature"
        )
    periods = int(spanned) + 2
    pieces = 2 * (int(np.clip(CYCLE_KNOTS // periods, PIECES_PER_PERIOD, MOST_PIECES)) // 2)
    return Cycle(x, period * (first - 1 + np.arange(periods * pieces + 1) / pieces), pieces)


def _mirrors(statement: Statement, features: int) -> Iterator[_Mirror]:
    terms = (term for claim in statement.claims if claim.sense == "==" for term in claim.terms)
    for moved, place in (move for term in terms for move in term.moves.items()):
        line = place.affine(features) if isinstance(place, Expression) else None
        if line is not None and np.count_nonzero(line[:-1]) == 1:
            source = int(np.abs(line[:-1]).argmax())
            if abs(line[source]) == 1:
                yield _Mirror(moved, source, float(line[source]), float(line[-1]))
