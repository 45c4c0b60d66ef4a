"""The prior variance of each column. A column is a product of one mode from each feature of a term.

The logarithm of that variance is a sum of effects: of the term's order, of the term, of each of
its features, and of how rough each mode is. Every effect has a normal prior of its own. So with
few rows all terms are treated alike, and with many each gets its own size and smoothness.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from kblp._tuning.gam.modes import Modes
from kblp._util.numerics import Array, Indices

Key: TypeAlias = tuple[str, *tuple[Hashable, ...]]
"""The kind of an effect, and whose it is."""
Term: TypeAlias = tuple[int, ...]
Columns: TypeAlias = dict[Term, Indices]
"""For each term, the modes whose products are its columns; shape (p, order)."""

SIZES = (-1.0, -4.0, -7.0)  # the log variance expected of a curve, a pair and a triple
DECAY = 4.0  # variance is expected to fall as this power of frequency, as in a smoothing spline
BENDS = np.array([0.0, 0.7, 1.4, 2.1, 2.8])  # the roughnesses at which that power may change
KNOWN_TREND = 1.5  # whoever states a rule about a feature has reason to think that it matters
OWN_MODES = 4  # so many of a feature's smoothest modes have an effect of their own
SPREADS = {  # the standard deviation of each kind of effect
    "order": 2.0,
    "term": 1.3,
    "feature": 1.6,
    "interacts": 1.0,
    "decay": 0.8,
    "order decay": 0.7,
    "feature decay": 0.8,
    "term decay": 0.7,
    "mode": 0.5,
    "special": 2.0,
    "term special": 1.5,
}


class Effect(NamedTuple):
    """A few numbers that add `loads[mode] @ numbers` to a column's log variance.

    `mode` is the column's mode of the term's feature at `place`.
    """

    key: Key
    place: int
    loads: Array


@dataclass(frozen=True, eq=False)
class Prior:
    """The features' modes, the size of f, and the effects in units of their spreads.

    An effect that is absent is zero. `shaped` are the features whose shape a rule states.
    """

    modes: tuple[Modes, ...]
    unit: float
    shaped: frozenset[int] = frozenset()
    effects: Mapping[Key, Array] = field(default_factory=dict)

    @cached_property
    def width(self) -> int:
        """The number of features that share the variance of f: those that vary, and at least 1."""
        return max(sum(modes.varies for modes in self.modes), 1)

    def profiles(self, term: Term) -> list[Array]:
        """Return a vector per feature of the term. Their outer sum is the log variances."""
        profiles = [self.modes[j].bias - DECAY * self.modes[j].roughness for j in term]
        profiles[0] += SIZES[len(term) - 1] - np.log(self.width) * (len(term) + 1) / 2
        profiles[0] += 2 * np.log(self.unit)
        if len(term) == 1 and term[0] in self.shaped:
            profiles[0][0] += KNOWN_TREND
        for key, place, loads in self._effects_on(term):
            if key in self.effects:
                profiles[place] += loads @ (SPREADS[key[0]] * self.effects[key])
        return profiles

    def table(self, term: Term) -> Array:
        """Return the log variance of every product of the term's modes."""
        return np.asarray(reduce(np.add.outer, self.profiles(term)))

    def log_variances(self, columns: Columns) -> Array:
        """Return the log variance of each column."""
        parts = [
            sum(profile[pick] for profile, pick in zip(self.profiles(term), picks.T, strict=True))
            for term, picks in columns.items()
        ]
        return np.concatenate([np.empty(0), *parts])

    def design(self, columns: Columns) -> tuple[Array, Array, dict[Key, slice]]:
        """Return the log variances' derivatives (p, h), the effects (h,), and where each is."""
        slots: dict[Key, slice] = {}
        blocks, width = [], 0
        for (term, picks), rows in zip(columns.items(), spans(columns), strict=True):
            for key, place, loads in self._effects_on(term):
                if key not in slots:
                    slots[key] = slice(width, width := width + loads.shape[1])
                blocks.append((rows, slots[key], SPREADS[key[0]] * loads[picks[:, place]]))
        design, effects = np.zeros((sum(map(len, columns.values())), width)), np.zeros(width)
        for rows, slot, block in blocks:
            design[rows, slot] += block
        for key, slot in slots.items():
            effects[slot] = self.effects.get(key, 0.0)
        return design, effects, slots

    def resized(self, changes: Mapping[Term, float]) -> "Prior":
        """Add to the log variances of some terms."""
        moved: dict[Key, Array] = {
            ("term", term): self.effects.get(("term", term), np.zeros(1)) + by / SPREADS["term"]
            for term, by in changes.items()
        }
        return replace(self, effects={**self.effects, **moved})

    def _effects_on(self, term: Term) -> Iterator[Effect]:
        ones = np.ones((len(self.modes[term[0]]), 1))
        yield Effect(("order", len(term)), 0, ones)
        yield Effect(("term", term), 0, ones)
        for place, j in enumerate(term):
            ones, roughness, bends, own, special = self._loads[j]
            yield Effect(("feature", j), place, ones)
            if len(term) > 1:
                yield Effect(("interacts", j), place, ones)
            if roughness.any():
                yield Effect(("decay",), place, bends)
                yield Effect(("feature decay", j), place, bends)
                yield Effect(("order decay", len(term)), place, roughness)
                yield Effect(("term decay", term, j), place, roughness)
                yield Effect(("mode", j), place, own)
            for name, loads in zip(self.modes[j].special, special.T, strict=True):
                yield Effect(("special", j, name), place, loads[:, None])
                yield Effect(("term special", term, j, name), place, loads[:, None])

    @cached_property
    def _loads(self) -> list[tuple[Array, ...]]:
        return [
            (
                np.ones((len(modes), 1)),
                modes.roughness[:, None],
                np.maximum(modes.roughness[:, None] - BENDS, 0),
                np.eye(len(modes), OWN_MODES),
                np.eye(len(modes))[:, len(modes) - len(modes.special) :],
            )
            for modes in self.modes
        ]


def spans(columns: Columns) -> list[slice]:
    """Return where each term's columns lie among all of them."""
    ends = np.cumsum([len(picks) for picks in columns.values()], dtype=int)
    return [slice(end - len(picks), end) for end, picks in zip(ends, columns.values(), strict=True)]
