"""The candidates of cross-validation, and which of them are neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike

from kblp._data.arrays import as_floats
from kblp._data.canonical import size_of_y
from kblp._data.rows import Rows
from kblp._tuning.kernel.defaults import Gamma, gamma_of, has_width, kernel_size
from kblp._tuning.kernel.folds import Fold
from kblp._tuning.kernel.process import likeliest_process
from kblp._tuning.kernel.recipe import Recipe
from kblp._util.errors import InputError
from kblp._util.numerics import as_positive

# On 30 to 60 rows, ladders three times as fine chose no better.
_PRICE_STEP = 6.0
_WIDTH_STEP = 3.0
_PRICE_RUNGS = 8  # on either side of the first guess
_WIDTH_RUNGS = 5
_SHARED = 0.25  # times "scale": the first guess at a width that all features share


class Candidate(NamedTuple):
    """Which kind of width, and the rungs of gamma and of C."""

    kind: int
    width: int
    price: int


@dataclass(frozen=True, eq=False)
class Ladder:
    """Rungs of gamma and C: the user's lists, or even steps from a first guess.

    Attributes
    ----------
    kinds
        For each kind of width, gamma at rung 0 in every fold and, last, for all the rows.
    listed_widths
        Whether the kinds are all the widths there are, so that none has rungs.
    Cs
        The user's, in order, or none.
    first_price
        Otherwise C at rung 0, for a kernel of size 1.
    noise
        The Gaussian process's, as a share of y's deviation; 0 if the user gave C.
    """

    recipe: Recipe
    table: Rows
    kinds: Sequence[Sequence[Gamma]]
    listed_widths: bool
    Cs: Sequence[float]
    first_price: float
    noise: float

    @property
    def all_listed(self) -> bool:
        """Whether the starts are all the candidates there are."""
        return self.listed_widths and bool(self.Cs)

    def gamma(self, candidate: Candidate, fold: int = -1) -> Gamma:
        """Return a candidate's gamma in a fold, or by default for all the rows."""
        return self.kinds[candidate.kind][fold] * _WIDTH_STEP**candidate.width

    def C(self, candidate: Candidate) -> float:
        """Return a candidate's C."""
        if self.Cs:
            return self.Cs[candidate.price]
        size = kernel_size(self.recipe.kernel, self.gamma(candidate), self.table)
        return self.first_price * _PRICE_STEP**candidate.price / size

    def starts(self) -> list[Candidate]:
        """Return the first guess, with every value that the user listed; lower Cs come first."""
        kinds = range(len(self.kinds) if self.listed_widths else 1)
        return [Candidate(kind, 0, price) for price in range(len(self.Cs) or 1) for kind in kinds]

    def neighbours(self, candidate: Candidate, reach: int = 1) -> list[Candidate]:
        """Return the next rungs, `reach` of them towards narrow kernels, and the other kinds."""
        kind, width, price = candidate
        near = [Candidate(kind, width, price + step) for step in (-1, 1)]
        near += [Candidate(kind, width + step, price) for step in (-1, *range(1, reach + 1))]
        near += [Candidate(other, 0, price) for other in range(len(self.kinds)) if other != kind]
        prices = range(len(self.Cs)) if self.Cs else range(-_PRICE_RUNGS, _PRICE_RUNGS + 1)
        widest = 0 if self.listed_widths else _WIDTH_RUNGS
        return [c for c in near if c.price in prices and abs(c.width) <= widest]

    def end_reached(self, candidate: Candidate) -> str | None:
        """Name the setting, if any, that a candidate has at an end of its ladder."""
        if abs(candidate.width) == _WIDTH_RUNGS:
            return "gamma"
        if self.Cs:  # of two values, either is an end; and a low C also wins when all tie
            return "C" if 2 <= candidate.price == len(self.Cs) - 1 else None
        return "C" if abs(candidate.price) == _PRICE_RUNGS else None


def ladder_of(
    gammas: Any,
    Cs: ArrayLike | None,
    recipe: Recipe,
    table: Rows,
    folds: Sequence[Fold],
    parallel: Parallel,
) -> Ladder:
    """Check what the user listed, and let a Gaussian process guess the rest."""
    widths = _listed_widths(gammas, recipe, table)
    prices = _listed_prices(Cs)
    learn = not widths and recipe.kernel == "rbf"
    # Each fold learns its own widths, or their scores would flatter them.
    tables = [*(fold.train for fold in folds if learn), table] if learn or not prices else []
    processes = parallel(delayed(likeliest_process)(rows, recipe.deadline) for rows in tables)
    shared = widths or [_SHARED * gamma_of("scale", table)]
    kinds = [[gamma] * (len(folds) + 1) for gamma in shared]
    if learn:
        learned = [process.gammas for process in processes]
        kinds = [learned, *kinds] if table.varying.sum() > 1 else [learned]
    first_price = noise = 0.0
    if not prices:
        signal, noise = np.median([(process.signal, process.noise) for process in processes], 0)
        first_price = recipe.objective.typical_price(len(table), signal, noise)
        first_price /= table.weights.mean()
    return Ladder(
        recipe, table, kinds, bool(widths), prices, float(first_price), noise / size_of_y(table)
    )


def _listed_widths(gammas: Any, recipe: Recipe, table: Rows) -> list[Gamma]:
    if gammas is None:
        return [] if has_width(recipe.kernel) else [gamma_of("scale", table)]
    given = list(gammas) if isinstance(gammas, list | tuple) or np.ndim(gammas) else [gammas]
    if not given:
        raise InputError("gammas is empty; leave it out to have the widths chosen")
    return [gamma_of(gamma, table) for gamma in given]


def _listed_prices(Cs: ArrayLike | None) -> list[float]:
    if Cs is None:
        return []
    given = as_floats(Cs, "Cs")
    if not given.size:
        raise InputError("Cs is empty; leave it out to have C chosen")
    return sorted(as_positive(C, "Cs") for C in given.flat)
