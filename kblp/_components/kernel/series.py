"""Taylor series of sums of kernel functions on boxes, with bounds on what they leave out.

A fit's coefficients cancel, often by four digits or more. So the series is summed over the centres
to a high order first, and only then are absolute values taken.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kblp._components.series import Series, exponents
from kblp._util.deferred import special
from kblp._util.intervals import EVERYTHING, Interval, between, exp
from kblp._util.numerics import EPS, Array, Axes, Indices
from kblp.kernels import Gaussian, Laplacian, Polynomial

# By the number of features along which a box extends: more terms allow larger boxes, but cost more.
_ORDERS = {1: 10, 2: 10, 3: 10, 4: 6, 5: 4, 6: 3}
_CRAMER = 1.0865  # |Hₙ(t)|·exp(−t²/2) ≤ 1.0865·√(2ⁿ·n!), Cramér's inequality
_OPERATIONS = 200  # roundings in one term of a series, generously counted


@dataclass(frozen=True, eq=False)
class KernelSeries:
    """Σ alpha·k(z, centre), where z = (x − shift) / scale."""

    kernel: Gaussian | Laplacian | Polynomial
    centers: Array  # (n, d), as the kernel sees them
    alpha: Array  # (n,)
    shift: Array
    scale: Array

    def order(self, size: int) -> int:
        """Return the degree of the series on boxes that extend along `size` features."""
        if isinstance(self.kernel, Polynomial):
            return max(2, min(self.kernel.degree, _ORDERS.get(size, 2)))
        return _ORDERS.get(size, 2) if isinstance(self.kernel, Gaussian) else 2

    def cost(self, size: int) -> int:
        """Return the work for one box, in passes over a number."""
        terms = (
            len(exponents(size - 1, self.order(size)))
            if isinstance(self.kernel, Gaussian)
            else size**2
        )
        return len(self.alpha) * (terms + 12 * size) + 2 * self.centers.size

    @property
    def rates(self) -> Array:
        """How fast the kernel changes along each feature; shape (d,)."""
        return self._rates / self.scale

    def series(self, along: Axes, middle: Array, radius: Array, free: Indices) -> Series:
        """Expand the derivative `along` some features."""
        boxes = (middle - self.shift) / self.scale, radius / self.scale
        if isinstance(self.kernel, Gaussian):
            bumps = self._gaussian(along, *boxes, free)
        elif isinstance(self.kernel, Polynomial):
            bumps = self._polynomial(self.kernel, along, *boxes, free)
        elif along:
            bumps = self._laplacian_slope(self.kernel.mu, along[0], *boxes, free)
        else:
            bumps = self._laplacian(self.kernel.mu, *boxes, free)
        unit = 1 / self.scale[list(along)].prod()
        return Series(unit * bumps.coefficients, unit * bumps.remainder, bumps.span * unit)

    @cached_property
    def _rates(self) -> Array:
        if isinstance(self.kernel, Polynomial):
            return np.asarray(np.abs(self.centers).max(axis=0, initial=0.0))
        mu = np.full(self.centers.shape[1], self.kernel.mu)
        return np.sqrt(mu) if isinstance(self.kernel, Gaussian) else mu

    @cached_property
    def _rounding(self) -> float:
        """Rounding in a sum over the centres, relative to the sum of the terms' sizes."""
        return (len(self.alpha) + 4 * len(self.shift) + _OPERATIONS) * EPS

    @cached_property
    def norm(self) -> float:
        """An upper bound on √(αᵀKα), the sum's norm in the kernel's Hilbert space."""
        blocks = np.array_split(self.centers, 1 + len(self.centers) // 256)
        values = [self.kernel(block, self.centers) @ self.alpha for block in blocks]
        square = float(self.alpha @ np.concatenate(values))
        return math.sqrt(max(square, 0.0) + 2 * self._rounding * np.abs(self.alpha).sum() ** 2)

    def _gaussian(self, along: Axes, middle: Array, radius: Array, free: Indices) -> Series:
        order = self.order(len(free))
        rates = self._rates
        alpha = self.alpha
        reach = radius * rates
        drift = 4 * EPS * np.abs(middle) * rates  # drift: from standardizing
        factors = []
        weights = np.tile(alpha, (len(middle), 1, 1))
        distance = np.zeros((len(middle), len(alpha)))
        for k, rate in enumerate(rates):
            t = rate * (middle[:, k, None] - self.centers[:, k])
            distance += (
                np.maximum(np.abs(t) * (1 - 8 * EPS) - (reach + drift)[:, k, None], 0.0) ** 2
            )
            factor = _hermite(t, reach[:, k], along.count(k), order if k in free else 0)
            if k in free:
                factors.append(factor)
            else:
                weights *= factor
        coefficients = _sum_of_products(weights, factors, order)

        # Any N-th derivative along unit vectors is at most `local`·√(2ᴺ·N!) on the box, by
        # Cramér, and at most norm·√((2N)!/N!) anywhere, by Cauchy and Schwarz.
        fade = np.exp(-distance / 2)
        local = _CRAMER * (fade @ np.abs(alpha))

        def cramer(n: int) -> float:
            return math.sqrt(2**n * math.factorial(n))

        def steepest(n: int) -> Array:
            return np.asarray(
                np.minimum(local * cramer(n), self.norm * math.sqrt(math.perm(2 * n, n)))
            )

        q = len(along)
        after = order + 1
        truncation = (
            steepest(after + q) * np.linalg.norm(reach, axis=1) ** after / math.factorial(after)
        )
        rounding = self._rounding + 8 * drift.sum(axis=1)
        extent = reach.sum(axis=1)
        sizes = local * sum(cramer(j + q) * extent**j / math.factorial(j) for j in range(after))
        if along:
            low = high = steepest(q)
        else:
            low, high = (fade**2 @ np.maximum(sign * alpha, 0.0) for sign in (-1, 1))
        unit = rates[list(along)].prod()
        margin = rounding * local * cramer(q)
        remainder = unit * (truncation * (1 + self._rounding) + rounding * sizes)
        return Series(
            unit * coefficients, remainder, Interval(-unit * (low + margin), unit * (high + margin))
        )

    def _polynomial(
        self,
        kernel: Polynomial,
        along: Axes,
        middle: Array,
        radius: Array,
        free: Indices,
    ) -> Series:
        order = self.order(len(free))
        degree = kernel.degree - len(along)
        powers = exponents(len(free), order)
        coefficients = np.zeros((len(middle), len(powers)))
        if degree < 0:
            return Series(coefficients, np.zeros(len(middle)), EVERYTHING)
        alpha = self.alpha * math.perm(kernel.degree, len(along))
        alpha = alpha * self.centers[:, list(along)].prod(axis=1)
        base = middle @ self.centers.T + kernel.coef0
        reach = radius @ np.abs(self.centers).T
        for j in range(min(order, degree) + 1):
            chosen = powers.sum(axis=1) == j
            own = powers[chosen]
            monomials = (self.centers[:, None, free] ** own).prod(axis=2)
            scale = (radius[:, None, free] ** own / special.factorial(own)).prod(axis=2)
            derivatives = (alpha * base ** (degree - j)) @ monomials * float(math.perm(degree, j))
            coefficients[:, chosen] = derivatives * scale
        largest = np.abs(middle) @ np.abs(self.centers).T + abs(kernel.coef0) + reach
        rounding = self._rounding + degree * (middle.shape[1] + 8) * EPS
        each = rounding * largest**degree
        if degree > order:
            each += (
                float(math.comb(degree, order + 1))
                * largest ** (degree - order - 1)
                * reach ** (order + 1)
            )
        return Series(coefficients, each @ np.abs(alpha) * (1 + rounding), EVERYTHING)

    def _laplacian_slope(
        self, mu: float, feature: int, middle: Array, radius: Array, free: Indices
    ) -> Series:
        """Bound the slope by its range. Each term is −μ·exp(−r) times the cosine of an angle."""
        offset = mu * (middle[:, None] - self.centers)
        slack = 8 * EPS * (mu * (np.abs(middle) + radius)[:, None] + np.abs(offset))
        reach = mu * radius[:, None] + slack
        # A box that ends on a centre but for rounding does not reach the jump there.
        ends_there = np.abs(np.abs(offset) - reach) <= 2 * slack
        offsets = Interval(offset - reach, offset + reach) & between(
            np.where(ends_there & (offset > 4 * slack), 1e-100, -np.inf),
            np.where(ends_there & (offset < -4 * slack), -1e-100, np.inf),
        )
        lengths = Interval(*np.linalg.norm(abs(offsets).ends, axis=2).transpose(2, 0, 1))
        across = np.linalg.norm(np.delete(abs(offsets).ends, feature, axis=2), axis=2)
        ends = offsets[..., feature].ends[..., None]
        cosines = ends / np.hypot(ends, across[..., None, :]).clip(min=1e-300)
        cosine = Interval(cosines.min(axis=(2, 3)), cosines.max(axis=(2, 3)))
        terms = exp(-lengths) * cosine * (-mu * self.alpha)
        coefficients = np.zeros((len(middle), len(exponents(len(free), 2))))
        coefficients[:, 0] = terms.ends.mean(axis=2).sum(axis=1)
        rounding = self._rounding * mu * np.abs(self.alpha).sum()
        return Series(coefficients, (terms.high - terms.low).sum(axis=1) / 2 + rounding, EVERYTHING)

    def _laplacian(self, mu: float, middle: Array, radius: Array, free: Indices) -> Series:
        offset = mu * (middle[:, None] - self.centers)
        reach = mu * radius[:, None]
        drift = 4 * EPS * mu * np.abs(middle).sum(axis=1)
        distance = np.linalg.norm(offset, axis=2)
        nearest = np.linalg.norm(np.maximum(np.abs(offset) * (1 - 4 * EPS) - reach, 0.0), axis=2)
        top = np.exp(-nearest)
        bottom = np.exp(-np.linalg.norm(np.abs(offset) + reach, axis=2))
        # Along a line, the distance s has |s′| ≤ 1, |s″| ≤ 1/s and |s‴| ≤ 3/s².
        step = np.linalg.norm(reach, axis=2)
        truncation = top * (1 + 3 / nearest + 3 / nearest**2) * step**3 / 6
        smooth = truncation < (top - bottom) / 2  # a centre too near for that gives just its range
        weight = np.where(smooth, self.alpha * np.exp(-distance), 0.0)
        inverse = np.where(smooth, 1 / distance, 0.0)
        lean = (offset * reach)[..., free] * inverse[..., None]
        curve = (lean * (weight * (1 + inverse))[..., None]).mT @ lean / 2
        identity = np.eye(len(free))
        curve -= (
            (weight * inverse).sum(axis=1)[:, None, None] * reach[..., free] ** 2 / 2 * identity
        )
        slope = -(weight[:, None] @ lean)[:, 0]
        value = weight.sum(axis=1) + np.where(smooth, 0.0, (top + bottom) / 2) @ self.alpha
        # `exponents` lists a lower triangle row by row, and each mixed term once.
        degrees = exponents(len(free), 2).sum(axis=1)
        coefficients = np.empty((len(middle), len(degrees)))
        coefficients[:, 0] = value
        coefficients[:, degrees == 1] = slope
        coefficients[:, degrees == 2] = (curve * (2 - identity))[:, *np.tril_indices(len(free))]
        sizes = top * (1 + step * smooth) ** 2 * (2 + nearest + step * inverse)
        rounding = (self._rounding + np.expm1(drift)) * (sizes @ np.abs(self.alpha))
        remainder = np.where(smooth, truncation, (top - bottom) / 2) @ np.abs(self.alpha)
        return Series(coefficients, remainder * (1 + self._rounding) + rounding, EVERYTHING)


def _hermite(t: Array, reach: Array, skip: int, order: int) -> Array:
    """Return the series in u of the skip-th derivative of exp(−(t + reach·u)²); (ℓ, order+1, n)."""
    rows = np.zeros((skip + order + 1, *t.shape))
    rows[0] = np.exp(-t * t)
    for j in range(skip + order):  # Hermite's recurrence
        rows[j + 1] = -2 * (t * rows[j] + j * rows[j - 1])
    rows[skip + 1 :] *= np.cumprod(reach / np.arange(1, order + 1)[:, None], axis=0)[..., None]
    return rows[skip:].transpose(1, 0, 2)


def _sum_of_products(weights: Array, factors: list[Array], order: int) -> Array:
    """Multiply one series per axis, and sum over the centres, in the order of `exponents`."""
    products = weights
    for size, factor in enumerate(factors[:-1]):
        degrees = exponents(size, order).sum(axis=1)
        rows = (products[:, degrees + j <= order] * factor[:, j, None] for j in range(order + 1))
        products = np.hstack([*rows])
    degrees = exponents(len(factors) - 1, order).sum(axis=1)
    return (factors[-1] @ products.mT)[:, np.arange(order + 1)[:, None] + degrees <= order]
