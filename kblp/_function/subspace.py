"""A basis made of a few combinations of another's functions."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kblp._function.basis import Basis, Function, Over
from kblp._function.net import Net, Picks, Shares
from kblp._util.inputs import Array


@dataclass(frozen=True, eq=False)
class Subspace(Basis):
    """Coefficients v here are `directions`·v in `whole`. The intercept is the last of both.

    The directions are orthonormal, so the penalty ‖v‖²/2 is the same in both.
    """

    whole: Basis
    directions: sparse.csc_array
    spread: Array
    standardize: bool = True

    @property
    def size(self) -> int:
        """The number of functions before the constant."""
        return int(self.directions.shape[1]) - 1

    def curved(self, points: Array, axes: tuple[int, ...] = (), over: Over = ()) -> Array:
        """Evaluate the combinations; shape (len(points), size)."""
        return np.asarray(self.whole.columns(points, axes, over) @ self.directions)[:, :-1]

    def net_rows(self, net: Net, picks: Picks, shares: Shares | None = None) -> Array:
        """Return the rows that give some control values."""
        return np.asarray(self.whole.net_rows(net, picks, shares) @ self.directions)

    def function(self, w: Array) -> Function:
        """Return the function with these coefficients."""
        return self.whole.function(self.widened(w))

    def widened(self, w: Array) -> Array:
        """Return coefficients as those of the whole basis."""
        return np.asarray(self.directions @ w[: self.size + 1])
