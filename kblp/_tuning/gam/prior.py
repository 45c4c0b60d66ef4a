"""The prior variance of each column. A column is a product of one mode from each feature of a term.

The logarithm of that variance is a sum of *hyperparameters*: for the term's order, for the term,
for each of its features, and for how rough each mode is. Each has a normal prior of its own. So
with few rows all terms are treated alike, and with many each gets its own size and smoothness.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from kblp._components.bumps.sum import BumpBasis
from kblp._components.elimination import Picks, Scope
from kblp._tuning.gam.modes import Modes
from kblp._util.numerics import Array, spans

Key: TypeAlias = tuple[str, *tuple[Hashable, ...]]
"""The kind of a group of hyperparameters, and whose it is, as in ("feature", 3)."""


SIZES = (-1.0, -4.0, -7.0)  # the log variance expected of a curve, a pair and a triple
DECAY = 4.0  # variance is expected to fall as this power of frequency, as in a smoothing spline
BENDS = np.array([0.0, 0.7, 1.4, 2.1, 2.8])  # the roughnesses at which that power may change
# The roughness of about the fourth mode. Where a rule forbids wiggles, an interaction's rougher
# modes fall by `DECAY` whatever the data say: the fit would only spend its time on undoing them.
SHAPED_ROUGHNESS = 1.4
STRAIGHTENING = 5.0  # what a curve's bends lose in log variance, where it is found to be straight
VISIBLE = 0.02  # a column's variance over the noise in its coefficient, below which it is left out
DEVIATIONS = {  # of each kind of hyperparameter, which changes the variance of:
    "order": 2.0,  # all curves, all pairs or all triples
    "term": 1.3,  # one term
    "feature": 1.6,  # all the terms of a feature
    "interacts": 1.0,  # its interactions
    "decay": 0.8,  # rough modes, everywhere
    "feature decay": 0.8,  # those of a feature
    "term decay": 0.7,  # those of a feature, in one term
    "special": 2.0,  # one special mode
    "kernel": 1.0,  # all the kernel's columns
}
KERNEL: Key = ("kernel",)


class _Group(NamedTuple):
    """A few hyperparameters, which add `loads[mode] @ values` to a column's log variance.

    `mode` is the column's mode of the term's feature at `position`.
    """

    key: Key
    position: int
    loads: Array


@dataclass(frozen=True, eq=False)
class Prior:
    """The features' modes, the size of f, and the hyperparameters in units of their deviations.

    Attributes
    ----------
    shaped, straight
        The features whose shape a rule states, and those whose curve has been found to be a line.
    values
        A group that has none is zero.
    kernel, discount
        Any kernel, whose columns come after the splines'; and what is added to the log variance of
        the splines' terms that have only its features.
    """

    modes: tuple[Modes, ...]
    unit: float
    shaped: frozenset[int] = frozenset()
    straight: frozenset[int] = frozenset()
    values: Mapping[Key, Array] = field(default_factory=dict)
    kernel: BumpBasis | None = None
    discount: float = 0.0

    @cached_property
    def width(self) -> int:
        """The number of features that share the variance of f: those that vary, and at least 1."""
        return max(sum(modes.varies for modes in self.modes), 1)

    @property
    def bumps(self) -> int:
        """The number of the kernel's columns."""
        return self.kernel.size if self.kernel else 0

    @property
    def kernel_log_variance(self) -> float:
        """That of each of the kernel's columns."""
        return DEVIATIONS["kernel"] * float(self.values.get(KERNEL, np.zeros(1))[0])

    def likeliest(self, terms: Sequence[Scope], precision: float, budget: int) -> Picks:
        """Return about `budget` columns with the most variance at the rows, if the data see them.

        Columns that are large only in empty corners would crowd out those that matter. Curves get
        further, so that tuning can tell when one is rougher than it had seemed.
        """
        tables = {term: self.table(term) + self._log_mean_squares(term) for term in terms}
        least = np.log(VISIBLE / precision)
        visible = np.concatenate([[least], *(table[table > least] for table in tables.values())])
        least = np.sort(visible)[-budget:][0] - 1e-9  # a tie must not be settled by rounding
        columns = {
            term: np.argwhere(table >= (least if len(term) > 1 else min(least - 2, table.max())))
            for term, table in tables.items()
        }
        return {term: picks for term, picks in columns.items() if len(picks)}

    def table(self, term: Scope) -> Array:
        """Return the log variance of every product of the term's modes."""
        return reduce(np.add.outer, self._profiles(term))

    def log_variances(self, columns: Picks) -> Array:
        """Return the log variance of each column."""
        parts = [
            sum(map(np.take, self._profiles(term), picks.T)) for term, picks in columns.items()
        ]
        return np.concatenate([*parts, np.full(self.bumps, self.kernel_log_variance)])

    def design(self, columns: Picks) -> tuple[Array, Array, dict[Key, slice]]:
        """Return the log variances' derivatives (p, h), the hyperparameters, and their places."""
        groups = [(term, group) for term in columns for group in self._groups(term)]
        sizes = {group.key: group.loads.shape[1] for _, group in groups} | {KERNEL: 1}
        places = dict(zip(sizes, spans(sizes.values()), strict=True))
        rows = places_of(columns)
        design = np.zeros((sum(map(len, columns.values())) + self.bumps, sum(sizes.values())))
        design[len(design) - self.bumps :, places[KERNEL]] = DEVIATIONS["kernel"]
        for term, (key, position, loads) in groups:
            design[rows[term], places[key]] += (
                DEVIATIONS[key[0]] * loads[columns[term][:, position]]
            )
        values = np.concatenate([self.values.get(key, np.zeros(n)) for key, n in sizes.items()])
        return design, values, places

    def with_values(self, values: Mapping[Key, Array]) -> "Prior":
        """Set some hyperparameters."""
        return replace(self, values={**self.values, **values})

    def resized(self, term: Scope, change: float) -> "Prior":
        """Add to the log variances of one term."""
        old = self.values.get(("term", term), np.zeros(1))
        return self.with_values({("term", term): old + change / DEVIATIONS["term"]})

    def _log_mean_squares(self, term: Scope) -> Array:
        """Return that of every product of the term's modes, over the rows."""
        squares = [self.modes[j].squares for j in term]
        return np.asarray(np.log(_summed_products(squares) / squares[0].shape[1] + 1e-300))

    def _profiles(self, term: Scope) -> list[Array]:
        """Return a vector per feature of the term. Their outer sum is the log variances."""
        profiles = [self.modes[j].bias - DECAY * self.modes[j].roughness for j in term]
        profiles[0] += SIZES[len(term) - 1] - np.log(self.width) * (len(term) + 1) / 2
        profiles[0] += 2 * np.log(self.unit)
        if len(term) == 1 and term[0] in self.straight:
            profiles[0] -= STRAIGHTENING * (self.modes[term[0]].roughness > 0)
        if self.kernel and self.kernel.bumps.depend_on(term):
            profiles[0] += self.discount
        for key, position, loads in self._groups(term):
            if key in self.values:
                profiles[position] += loads @ (DEVIATIONS[key[0]] * self.values[key])
        return profiles

    def _groups(self, term: Scope) -> Iterator[_Group]:
        """Yield the hyperparameters that act on a term."""
        for position, j in enumerate(term):
            modes = self.modes[j]
            ones = np.ones((len(modes), 1))
            if not position:
                yield _Group(("order", len(term)), position, ones)
                yield _Group(("term", term), position, ones)
            yield _Group(("feature", j), position, ones)
            if len(term) > 1:
                yield _Group(("interacts", j), position, ones)
            roughness = modes.roughness[:, None]
            if len(term) > 1 and j in self.shaped:
                roughness = np.minimum(roughness, SHAPED_ROUGHNESS)
            if roughness.any():
                bends = np.maximum(roughness - BENDS, 0)
                yield _Group(("decay",), position, bends)
                yield _Group(("feature decay", j), position, bends)
                yield _Group(("term decay", term, j), position, roughness)
            for mode, name in enumerate(modes.special, len(modes) - len(modes.special)):
                alone = np.eye(len(modes), 1, -mode)
                yield _Group(("special", j, name), position, alone)


def _summed_products(factors: Sequence[Array]) -> Array:
    """Return the sum over m of every product of one row from each of some arrays (r, m)."""
    first, *others = factors
    if len(others) < 2:
        return first @ others[0].T if others else first.sum(axis=1)
    return np.stack([_summed_products([row * others[0], *others[1:]]) for row in first])


def places_of(columns: Picks) -> dict[Scope, slice]:
    """Return where each term's columns lie among all of them."""
    return dict(zip(columns, spans(map(len, columns.values())), strict=True))
