"""What decides a feature's axis and modes. Tuning may change a number's knots, and add breaks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kblp._components.spline.axis import sites
from kblp._data.features import Feature
from kblp._tuning.gam.breaks import Break
from kblp._tuning.gam.knots import Warp, least_spacing, place_knots, warp_of, with_knots
from kblp._tuning.gam.modes import Modes, category_modes, cyclic_modes, numeric_modes
from kblp._util.numerics import Array

MAX_DENSE_LEVELS = 500  # each is a column, and a fit takes time near the cube of their number
MAX_KNOTS = 128
ROWS_PER_KNOT = 30
SHAPED_KNOTS = 40  # a monotone or convex curve cannot wiggle, and each knot adds to its proof
FINEST = 1e-12  # of a feature's size: knots nearer than this differ by rounding alone


@dataclass(frozen=True, eq=False)
class Levels:
    """A category's column (m,). `scale` places its levels from 0 to 1, if they are ordered."""

    x: Array
    count: int
    scale: Array | None = None

    @cached_property
    def modes(self) -> Modes:
        """The axis and its modes."""
        return category_modes(self.x, self.count, self.scale)


@dataclass(frozen=True, eq=False)
class Numbers:
    """A numeric column (m,), to be given about `count` knots, and never more than `most`.

    There is also a knot at each of `edges`: the ends of the domain and of the rules' regions.
    `fixed` knots take the place of all these.
    """

    x: Array
    edges: Array
    count: int
    warp: Warp | None
    most: int
    breaks: tuple[Break, ...] = ()
    fixed: Array | None = None

    @cached_property
    def modes(self) -> Modes:
        """The axis and its modes."""
        present = self.x[~np.isnan(self.x)]
        knots = place_knots(present, self.edges, self.warp, self.count)
        wanted = np.concatenate([self.edges, *(each.knots(knots) for each in self.breaks)])
        knots = with_knots(knots, wanted) if self.fixed is None else self.fixed
        apart = np.diff(knots) > np.maximum(
            FINEST * np.abs(knots[1:]), least_spacing(np.ptp(knots))
        )
        knots = np.append(knots[:-1][apart], knots[-1])
        shapes = {f"break {k}": each.shape(sites(knots)) for k, each in enumerate(self.breaks)}
        return numeric_modes(self.x, knots, self.warp, shapes)


@dataclass(frozen=True, eq=False)
class Cycle:
    """A numeric column (m,) along which f repeats, after so many `pieces` between its `knots`."""

    x: Array
    knots: Array
    pieces: int

    @cached_property
    def modes(self) -> Modes:
        """The axis and its modes."""
        return cyclic_modes(self.x, self.knots, self.pieces)


@dataclass(frozen=True, eq=False)
class Unread:
    """A column (m,) of which no spline is a function. Pictures hold it at its `typical` value."""

    x: Array
    typical: float

    @cached_property
    def modes(self) -> Modes:
        """An axis of one constant function, and no modes."""
        return numeric_modes(np.full(len(self.x), self.typical), np.array([self.typical]), None, {})


Layout = Levels | Numbers | Cycle | Unread


def has_many_levels(feature: Feature) -> bool:
    """Tell whether a category is too large for the splines, and so needs cell effects."""
    return len(feature.levels or ()) > MAX_DENSE_LEVELS


def first_layout(feature: Feature, x: Array, edges: Array, shaped: bool, width: int) -> Layout:
    """Lay out a feature before any fit, in a table of which `width` features vary."""
    if has_many_levels(feature):
        return Unread(x, float(np.bincount(x[x >= 0].astype(int), minlength=1).argmax()))
    if feature.levels is not None:
        levels = len(feature.levels)
        return Levels(x, levels, np.linspace(0, 1, levels) if feature.ordered else None)
    most = min(SHAPED_KNOTS if shaped else MAX_KNOTS, 24 + len(x) // ROWS_PER_KNOT)
    count = np.clip(min(2 * len(x) ** 0.38, 400 / width), fewest_knots(width), SHAPED_KNOTS)
    return Numbers(x, edges, int(count), warp_of(x[~np.isnan(x)]), most)


def fewest_knots(width: int) -> int:
    """Return how many knots even a straight curve keeps, so that rules can bend it."""
    return int(np.clip(60 / width, 10, 24))
