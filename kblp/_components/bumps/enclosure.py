"""Taylor models of a sum of bumps G(z(x)): those of the coordinates z, put into that of G."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product

import numpy as np

from kblp._components.bumps.bumps import Bumps
from kblp._components.enclosure import Mixture, Places, SeriesEnclosure
from kblp._components.kernel.series import KernelSeries
from kblp._components.spline.series import SplineSeries
from kblp._util.intervals import Interval
from kblp._util.numerics import Array, Axes
from kblp._util.taylor import Taylor
from kblp.kernels import Gaussian

# A coordinate that varies by less is held, since a series in fewer variables has a higher order.
_ROUNDING = 1e-11
_SUBSTITUTION_COST = 300  # for each pair of coordinates and each axis of a box


@dataclass(frozen=True, eq=False)
class BumpEnclosure:
    """Encloses the bumps, each times its entry of `alpha`."""

    bumps: Bumps
    alpha: Array

    @cached_property
    def gaussians(self) -> KernelSeries:
        """The series of G."""
        origin = np.zeros(self.bumps.centers.shape[1])
        return KernelSeries(Gaussian(1.0), self.bumps.centers, self.alpha, origin, origin + 1)

    def cost(self, size: int) -> int:
        """Return the work for one box."""
        count = len(self._curves)
        curves = sum(curve.cost(size) for _, curve in self._curves)
        return self.gaussians.cost(min(size, count)) + curves + _SUBSTITUTION_COST * count**2 * size

    def model(self, mixture: Mixture, places: Places) -> Taylor:
        """Return the model of a mixture of derivatives."""
        z = [self._coordinate(i, 0, places) for i in range(len(self._curves))]
        terms = (
            term.times(weight)
            for weight, axes in mixture
            for term in self._chain_rule(axes, z, places)
        )
        return sum(terms, start=places.models[0].enclosing(0.0)).tightened()

    def _chain_rule(self, axes: Axes, z: Sequence[Taylor], places: Places) -> list[Taylor]:
        """Return the summands of a derivative: G′·z′, or G″·z′·z′ and G′·z″."""
        own = [[i for i, (j, _) in enumerate(self._curves) if j == k] for k in axes]
        factors = [
            [self._outer(along, z), *(self._coordinate(i, 1, places) for i in along)]
            for along in product(*own)
        ]
        if len(set(axes)) < len(axes):
            factors += [[self._outer((i,), z), self._coordinate(i, 2, places)] for i in own[0]]
        return [reduce(operator.mul, each) for each in factors]

    def _coordinate(self, i: int, order: int, places: Places) -> Taylor:
        feature, curve = self._curves[i]
        return curve.model([(1.0, (0,) * order)], Places([places.models[feature]]))

    def _outer(self, along: Axes, z: Sequence[Taylor]) -> Taylor:
        """Return the model of a derivative of G."""
        radii = np.array([(own.span - own.value).magnitude for own in z])
        held = radii.max(axis=1) < _ROUNDING
        places = [own.enclosing(own.value) if h else own for own, h in zip(z, held, strict=True)]
        model = SeriesEnclosure(self.gaussians).model([(1.0, along)], Places(places))
        order = len(along) + 1
        steepest = self.gaussians.norm * math.sqrt(math.perm(2 * order, order))  # as in its series
        drift = steepest * radii[held].sum(axis=0)
        return model + model.enclosing(Interval(-drift, drift))

    @cached_property
    def _curves(self) -> list[tuple[int, SeriesEnclosure]]:
        """Each coordinate's feature, and its curve as a function of that feature alone."""
        return [
            (own.feature, SeriesEnclosure(SplineSeries([own.axis], {(0,): curve})))
            for own in self.bumps.coordinates
            for curve in own.curves.T
        ]
