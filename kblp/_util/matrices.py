"""Matrices that a solver multiplies by, whether or not their entries are stored."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, reduce
from operator import iadd
from typing import Protocol

import numpy as np

from kblp._util.normal_equations import weighted_gram
from kblp._util.numerics import Array, Indices, spans
from kblp._util.threads import chunks


class Products(Protocol):
    """What multiplies by a matrix A, and by its transpose."""

    def times(self, w: Array, /) -> Array:
        """Return A·w."""

    def transposed_times(self, u: Array, /) -> Array:
        """Return Aᵀu."""


class Matrix(ABC):
    """A matrix A. Only `entries` need take as much memory as A has entries."""

    shape: tuple[int, int]

    @property
    @abstractmethod
    def entries(self) -> Array:
        """A itself."""

    @property
    @abstractmethod
    def largest(self) -> float:
        """A number that no entry's magnitude exceeds."""

    @abstractmethod
    def rows(self, chosen: Indices) -> Array:
        """Return the entries of some rows, given in order."""

    @abstractmethod
    def times(self, w: Array) -> Array:
        """Return A·w."""

    @abstractmethod
    def transposed_times(self, u: Array) -> Array:
        """Return Aᵀu."""

    @abstractmethod
    def magnitudes(self, u: Array) -> Array:
        """Return |A|ᵀ|u|, to which the rounding of Aᵀu is proportional."""

    @abstractmethod
    def gram(self, weights: Array) -> Array:
        """Return Aᵀ·diag(weights)·A."""

    @property
    def reads_entries(self) -> bool:
        """Whether a product reads every entry. If not, more rows add little to a solve's time."""
        return True

    def column(self, index: int) -> Array:
        """Return one column."""
        return self.times(np.eye(1, self.shape[1], index)[0])

    def with_columns(self, kept: Indices) -> "Matrix":
        """Keep only some of the columns."""
        return _SomeColumns(self, kept)

    def divided(self, divisor: Array) -> "Matrix":
        """Divide each row by a number."""
        return self if (divisor == 1).all() else Stored(self.entries / divisor[:, None])


class Stored(Matrix):
    """A matrix in memory."""

    def __init__(self, entries: Array) -> None:
        self._entries = entries
        self.shape = entries.shape

    @property
    def entries(self) -> Array:
        return self._entries

    @cached_property
    def largest(self) -> float:
        return float(max(self._entries.max(initial=0.0), -self._entries.min(initial=0.0)))

    def rows(self, chosen: Indices) -> Array:
        return self._entries[chosen]

    def times(self, w: Array) -> Array:
        return self._entries @ w

    def transposed_times(self, u: Array) -> Array:
        return u @ self._entries

    def magnitudes(self, u: Array) -> Array:
        pieces = chunks(slice(0, len(u)), self.shape[1])
        return np.asarray(sum(np.abs(u[rows]) @ np.abs(self._entries[rows]) for rows in pieces))

    def gram(self, weights: Array) -> Array:
        return weighted_gram(self._entries, weights)

    def column(self, index: int) -> Array:
        return self._entries[:, index]

    def with_columns(self, kept: Indices) -> Matrix:
        return Stored(self._entries.take(kept, axis=1))


class Stacked(Matrix):
    """Matrices one above another."""

    def __init__(self, pieces: Sequence[Matrix]) -> None:
        self._pieces = pieces
        self._places = spans(piece.shape[0] for piece in pieces)
        self.shape = self._places[-1].stop, pieces[0].shape[1]

    @cached_property
    def entries(self) -> Array:
        return np.vstack([piece.entries for piece in self._pieces])

    @property
    def largest(self) -> float:
        return max(piece.largest for piece in self._pieces)

    @property
    def reads_entries(self) -> bool:
        return all(piece.reads_entries for piece in self._pieces)

    def rows(self, chosen: Indices) -> Array:
        marked = np.bincount(chosen, minlength=self.shape[0]).astype(float)
        return np.vstack([piece.rows(np.flatnonzero(own)) for piece, own in self._split(marked)])

    def times(self, w: Array) -> Array:
        return np.concatenate([piece.times(w) for piece in self._pieces])

    def transposed_times(self, u: Array) -> Array:
        return np.asarray(sum(piece.transposed_times(own) for piece, own in self._split(u)))

    def magnitudes(self, u: Array) -> Array:
        return np.asarray(sum(piece.magnitudes(own) for piece, own in self._split(u)))

    def gram(self, weights: Array) -> Array:
        return reduce(iadd, (piece.gram(own) for piece, own in self._split(weights)))

    def column(self, index: int) -> Array:
        return np.concatenate([piece.column(index) for piece in self._pieces])

    def divided(self, divisor: Array) -> Matrix:
        return Stacked([piece.divided(own) for piece, own in self._split(divisor)])

    def _split(self, values: Array) -> list[tuple[Matrix, Array]]:
        return [(p, values[rows]) for p, rows in zip(self._pieces, self._places, strict=True)]


class Widened(Matrix):
    """A matrix with a few stored columns to its right."""

    def __init__(self, left: Matrix, right: Array) -> None:
        self._left = left
        self._right = Stored(np.asfortranarray(right))
        self._cut = left.shape[1]
        self.shape = len(right), self._cut + right.shape[1]

    @property
    def entries(self) -> Array:
        return np.hstack([self._left.entries, self._right.entries])

    @property
    def largest(self) -> float:
        return max(self._left.largest, self._right.largest)

    @property
    def reads_entries(self) -> bool:
        return self._left.reads_entries

    def rows(self, chosen: Indices) -> Array:
        return np.hstack([self._left.rows(chosen), self._right.rows(chosen)])

    def times(self, w: Array) -> Array:
        values = self._left.times(w[: self._cut])
        for column, factor in zip(self._right.entries.T, w[self._cut :], strict=True):
            values += factor * column  # BLAS is slow on so few columns
        return values

    def transposed_times(self, u: Array) -> Array:
        return np.append(self._left.transposed_times(u), self._right.transposed_times(u))

    def magnitudes(self, u: Array) -> Array:
        return np.append(self._left.magnitudes(u), self._right.magnitudes(u))

    def gram(self, weights: Array) -> Array:
        gram = np.empty((self.shape[1], self.shape[1]))
        gram[: self._cut, : self._cut] = self._left.gram(weights)
        for k, column in enumerate(self._right.entries.T, self._cut):
            gram[k] = gram[:, k] = self.transposed_times(weights * column)
        return gram

    def column(self, index: int) -> Array:
        return super().column(index) if index < self._cut else self._right.column(index - self._cut)


class _SomeColumns(Matrix):
    def __init__(self, whole: Matrix, kept: Indices) -> None:
        self._whole = whole
        self._kept = kept
        self.shape = whole.shape[0], len(kept)

    @property
    def entries(self) -> Array:
        return self._whole.entries.take(self._kept, axis=1)

    @property
    def largest(self) -> float:
        return self._whole.largest

    def rows(self, chosen: Indices) -> Array:
        return self._whole.rows(chosen).take(self._kept, axis=1)

    def times(self, w: Array) -> Array:
        padded = np.zeros(self._whole.shape[1])
        padded[self._kept] = w
        return self._whole.times(padded)

    def transposed_times(self, u: Array) -> Array:
        return self._whole.transposed_times(u)[self._kept]

    def magnitudes(self, u: Array) -> Array:
        return self._whole.magnitudes(u)[self._kept]

    def gram(self, weights: Array) -> Array:
        return self._whole.gram(weights)[np.ix_(self._kept, self._kept)]
