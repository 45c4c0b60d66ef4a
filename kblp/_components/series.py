"""Rigorous Taylor series of a function on boxes, from which branch and bound makes its proofs."""

from functools import cache
from typing import NamedTuple, Protocol

import numpy as np

from kblp._util.intervals import Interval
from kblp._util.numerics import Array, Axes, Indices


class Series(NamedTuple):
    """A function is Σ coefficients·u^exponents ± remainder on each box, and lies in `span`.

    `shares` tells how much of the remainder comes from each feature, if that is known.
    """

    coefficients: Array  # (ℓ, terms)
    remainder: Array  # (ℓ,)
    span: Interval
    shares: Array | None = None  # (ℓ, d)


@cache
def exponents(size: int, order: int) -> Indices:
    """List the monomials in `size` variables up to a total degree; shape (terms, size)."""
    rows = np.zeros((1, 0), dtype=np.intp)
    for _ in range(size):
        kept = [rows[rows.sum(axis=1) + j <= order] for j in range(order + 1)]
        rows = np.vstack([np.column_stack([r, np.full(len(r), j)]) for j, r in enumerate(kept)])
    return rows


class Expansion(Protocol):
    """Gives series on boxes, which have a middle and a radius (ℓ, d).

    `free` lists the features along which the boxes extend.
    """

    @property
    def rates(self) -> Array:
        """How fast the function changes along each feature, which tells where to cut; (d,)."""

    def order(self, size: int) -> int:
        """Return the degree of the series on boxes that extend along `size` features."""

    def cost(self, size: int) -> int:
        """Return the work for one box, in passes over a number."""

    def series(self, along: Axes, middle: Array, radius: Array, free: Indices) -> Series:
        """Expand the derivative `along` some features."""
