"""Meshes that produce their points in chunks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.arrays import as_box
from kblp._util.errors import InputError
from kblp._util.numerics import Array, as_count

MAX_POINTS = 2**30  # as many as the Sobol sequence holds
_CHUNK = 2**16


@dataclass(frozen=True)
class _BoxMesh:
    bounds: tuple[tuple[float, float], ...]
    n: int

    def __init__(self, bounds: ArrayLike, n: int) -> None:
        object.__setattr__(self, "bounds", tuple(map(tuple, as_box(bounds, "bounds").tolist())))
        object.__setattr__(self, "n", as_count(n, "n"))
        size = self.__len__()  # which may be more than len() can return
        if size > MAX_POINTS:
            raise InputError(
                f"this {type(self).__name__} has about 10^{math.log10(size):.0f} points; the limit "
                f"is {MAX_POINTS:,}. Lower n, or in many features use Sobol, whose n is the total."
            )

    def __len__(self) -> int:
        return self.n

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Array:
        return self.points()

    def points(self) -> Array:
        """Return all the points at once; shape (len(self), d)."""
        return np.concatenate(list(self.chunks()))

    def chunks(self) -> Iterator[Array]:
        """Yield the points in order, a few tens of thousands at a time."""
        raise NotImplementedError


class Grid(_BoxMesh):
    """Equally spaced points in a box, ends included. The last feature varies fastest.

    Parameters
    ----------
    bounds
        One (low, high) pair per feature. A feature with low == high takes that one value.
    n
        The number of points per axis.
    """

    def chunks(self) -> Iterator[Array]:
        """Yield the points in order, a few tens of thousands at a time."""
        axes = self._axes()
        for start in range(0, len(self), _CHUNK):
            rest = np.arange(start, min(start + _CHUNK, len(self)))
            points = np.empty((len(rest), len(axes)))
            for k, axis in reversed([*enumerate(axes)]):  # np.unravel_index stops at 64 features
                higher = rest // len(axis)
                points[:, k] = axis.take(rest - higher * len(axis))
                rest = higher
            yield points

    def _axes(self) -> list[Array]:
        return [np.linspace(low, high, self.n if low < high else 1) for low, high in self.bounds]

    def __len__(self) -> int:
        return int(self.n ** sum(low < high for low, high in self.bounds))


class Sobol(_BoxMesh):
    """Evenly scattered points in a box, from a scrambled Sobol sequence with a fixed seed.

    Parameters
    ----------
    bounds
        One (low, high) pair per feature.
    n
        The number of points in all.
    """

    def chunks(self) -> Iterator[Array]:
        """Yield the points in order, a few tens of thousands at a time."""
        from scipy.stats import qmc  # slow to import

        low, high = np.array(self.bounds).T
        sequence = qmc.Sobol(len(low), rng=0)
        for start in range(0, self.n, _CHUNK):
            count = min(_CHUNK, self.n - start)
            # SciPy warns unless the first draw is a power of two.
            unit = sequence.random(1 << (count - 1).bit_length())[:count]
            yield low + (high - low) * unit


Mesh: TypeAlias = Grid | Sobol | Array


def mesh_chunks(mesh: Mesh) -> Iterator[Array]:
    """Yield a mesh's points in pieces. An array is in memory already, and comes whole."""
    return iter([mesh]) if isinstance(mesh, np.ndarray) else mesh.chunks()


def mesh_box(mesh: Mesh) -> Array:
    """Return the box that a mesh spans; shape (d, 2)."""
    if isinstance(mesh, np.ndarray):
        return np.array([(column.min(), column.max()) for column in mesh.T])
    return np.array(mesh.bounds)
