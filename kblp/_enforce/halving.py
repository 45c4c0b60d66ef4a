"""Where to cut a box in two: between levels, at a jump, or else in the middle."""

from dataclasses import dataclass

import numpy as np

from kblp._enforce.bounds import Bounder
from kblp._util.numerics import Array, Indices


def cut_points(low: Array, high: Array, breaks: Array, whole: bool) -> tuple[Array, Array]:
    """Return where the lower halves of some ranges end, and where the upper halves start.

    No bound gets close across a jump. So a range is cut just before one of the `breaks`, if it can.
    """
    middle = low / 2 + high / 2
    if whole:
        return np.floor(middle), np.floor(middle) + 1
    padded = np.concatenate([[-np.inf], breaks, [np.inf]])
    after = padded.searchsorted(middle, "right")
    nearer = np.where(middle - padded[after - 1] < padded[after] - middle, after - 1, after)
    start = padded[nearer]
    inside = (low < start) & (start <= high)
    return np.where(inside, np.nextafter(start, -np.inf), middle), np.where(inside, start, middle)


@dataclass(frozen=True, eq=False)
class Halver:
    """Cuts a bounder's boxes. For each axis it has the places of jumps, and if it has levels."""

    bounder: Bounder
    breaks: list[Array]
    whole: list[bool]

    @classmethod
    def of(cls, bounder: Bounder, whole: tuple[int, ...]) -> "Halver":
        """Find where the bounder's prediction has jumps. The features in `whole` have levels."""
        free = bounder.free.tolist()
        return cls(bounder, list(map(bounder.prediction.breaks, free)), [k in whole for k in free])

    def axes(self, low: Array, high: Array, looseness: Array, depth: Indices) -> Indices:
        """Choose the axis along which to cut each box, or −1 if it is too small to be cut."""
        # The loosest axis finds a thin ridge quickly, but is a guess; so some cuts go by width.
        widths = np.ptp(self.bounder.piece.box[self.bounder.free], axis=1).clip(min=1e-300)
        by_width = (depth % (2 * low.shape[1] + 1) == 0) | ~(looseness.max(axis=1) > 0)
        merit = np.where(by_width[:, None], (high - low) / widths, looseness)
        end, start = self._cut_points(low, high)
        divisible = (end < high) & (low < start)
        merit = np.where(divisible, merit, -1.0)
        return np.where(divisible.any(axis=1), merit.argmax(axis=1), -1)

    def halves(self, low: Array, high: Array, axes: Indices) -> tuple[Array, Array]:
        """Return the corners of all the lower halves, and then of the upper ones."""
        cut = axes[:, None] == np.arange(low.shape[1])
        end, start = self._cut_points(low, high)
        return np.vstack([low, np.where(cut, start, low)]), np.vstack(
            [np.where(cut, end, high), high]
        )

    def _cut_points(self, low: Array, high: Array) -> Array:
        return np.stack([*map(cut_points, low.T, high.T, self.breaks, self.whole)], axis=-1)
