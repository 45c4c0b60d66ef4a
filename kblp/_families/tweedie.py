"""Amounts that are often exactly 0, such as a policy's claims. f is the log of the mean.

A row's y is the sum of a Poisson number of gamma amounts (Jørgensen and de Souza, 1994). With the
power p, the mean μ, the dispersion φ and the weight w, their expected *number* is
w·μ²⁻ᵖ / (φ·(2 − p)), and each has the *shape* (2 − p) / (p − 1).
"""

import math
from dataclasses import dataclass

import numpy as np

from kblp._data.sampling import Distinct
from kblp._families.family import Forecast, LeftOut, Likelihood, Noise, RowCosts
from kblp._families.links import LOG, finite_exp
from kblp._util.deferred import elementwise, optimize, special
from kblp._util.errors import InputError
from kblp._util.numerics import Array, as_number
from kblp._util.threads import chunks

_FIRST_POWER = 1.5  # for the fit from which the power is chosen
_POWERS = (1.05, 1.95)  # nearer to 1 the density is a row of spikes, and nearer to 2 it has no 0
_POWER_DIGITS = 2  # more would be noise, and would let the rounding of y's unit change the fit
_DISPERSIONS = (1e-4, 1e2)  # times Pearson's estimate, which a few large amounts can inflate
_FEW_AMOUNTS = 100  # which a fit could meet one by one. It was chosen on simulated tables
_MOST_OF_PEARSON = 10.0  # where zeros abound, the mean deviance is far below the dispersion
_MOST_AMOUNTS = 1e8  # expected in a typical row; beyond it, the density's terms lose their digits
_TERMS = np.arange(-12, 13)  # of the density's series, in steps of at least half its deviation
_MANY = 60  # amounts. From there a shifted gamma has the sum's chances to 0.001, at those powers
_SMALLEST = 1e-300  # stands for a quantile that is too small for a float


@dataclass(frozen=True)
class Tweedie(Likelihood):
    """The family for amounts that are often exactly 0, such as the cost of a policy's claims.

    The variance of y is in proportion to its mean raised to `power`.

    Parameters
    ----------
    power
        Strictly between 1, which is the family "poisson", and 2, which is "gamma". By default it
        is the likeliest for the data, and a fitted estimator has it as ``family_.power``.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 0, 120, 0, 310, 450]
    >>> KnowledgeGAM("increasing(x1)", family=Tweedie(1.4)).fit(X, y).family_
    Tweedie(power=1.4)
    """

    power: float | None = None

    name = "tweedie"
    link = LOG
    needs = "amounts that are never negative"
    longest_step = 2.0

    def __post_init__(self) -> None:
        if self.power is not None and not 1 < as_number(self.power, "power") < 2:
            raise InputError(
                f"power must lie strictly between 1 and 2, not {self.power!r}. The power 1 is the "
                'family "poisson", and 2 is "gamma"'
            )

    @property
    def spelling(self) -> str:
        """Its name with any parameter, as the command line takes it."""
        return self.name if self.power is None else f"{self.name}:{self.power:g}"

    @property
    def is_settled(self) -> bool:
        """Whether the power is given."""
        return self.power is not None

    def settled(self, rows: Distinct, f: Array) -> "Tweedie":
        """Return the family of the likeliest power, under a Beta(2, 2) prior."""

        def cost(power: float) -> float:
            _, log_likelihood = _likeliest_dispersion(rows, f, rows.unit_weights, power)
            return -log_likelihood - math.log((power - 1) * (2 - power))

        best = optimize.fminbound(cost, *_POWERS, xtol=10.0 ** -(_POWER_DIGITS + 1))
        return Tweedie(round(float(best), _POWER_DIGITS))

    def costs(self, y: Array, f: Array) -> RowCosts:
        """Return half the deviances."""
        p = self._power
        information = finite_exp((2 - p) * f)
        pull = y * finite_exp((1 - p) * f)
        value = information / (2 - p) + pull / (p - 1) - y ** (2 - p) / ((p - 1) * (2 - p))
        return RowCosts(
            value, information - pull, (2 - p) * information + (p - 1) * pull, information
        )

    def dispersion_range(self, rows: Distinct, constant_fit: float) -> tuple[float, float]:
        """Return the dispersion's range. Zeros beside a few amounts show that it is not small.

        With less, f could meet each amount and vanish elsewhere, which would seem to confirm it. So
        the least is a constant fit's Pearson estimate, times a share that falls as amounts abound.
        """
        least, most = super().dispersion_range(rows, constant_fit)
        mean = rows.mean(rows.y)
        if mean == 0:
            return least, most
        count = rows.counts.sum()
        amounts = rows.counts[rows.y > 0].sum()
        pearson = rows.weights @ (rows.y / mean - 1) ** 2 * mean ** (2 - self._power) / count
        share = (1 - amounts / count) ** (1 + amounts / _FEW_AMOUNTS)
        return max(least, share * pearson), max(most, _MOST_OF_PEARSON * pearson)

    def noise(self, left_out: LeftOut) -> Noise:
        """Return the likeliest dispersion. Tuning's own would misplace the share of zeros."""
        dispersion, _ = _likeliest_dispersion(
            left_out.rows, left_out.f, left_out.weights, self._power
        )
        return Noise(dispersion)

    def interval(self, noise: Noise, forecast: Forecast, level: float) -> Array:
        """Return the quantiles of a Tweedie whose variance includes the doubt about its mean."""
        p = self._power
        shares, f, variance = forecast.absorbed(level)
        variance = variance + noise.dispersion / forecast.weights[:, None] * finite_exp((p - 2) * f)
        number = 1 / ((2 - p) * variance)
        ends = _quantiles(np.tile(shares, len(f)), number.ravel(), _shape(p)).reshape(f.shape)
        return np.where(ends > 0, np.exp(f), 0.0) * ends

    @property
    def _power(self) -> float:
        return _FIRST_POWER if self.power is None else float(self.power)


def _shape(power: float) -> float:
    return (2 - power) / (power - 1)


def _likeliest_dispersion(
    rows: Distinct, f: Array, weights: Array, power: float
) -> tuple[float, float]:
    """Return the dispersion that makes the observations likeliest, and their log likelihood."""
    ratios = rows.y * finite_exp(-f)
    information = weights * finite_exp((2 - power) * f)
    pearson = np.average(information * (ratios - 1) ** 2, weights=rows.counts)
    guess = max(pearson, np.median(information) / _MOST_AMOUNTS / _DISPERSIONS[0])

    def cost(log_factor: float) -> float:
        number = information / ((2 - power) * guess * math.exp(log_factor))
        return -float(rows.counts @ _log_likelihoods(ratios, number, power))

    low, high = np.log(_DISPERSIONS)
    best = optimize.minimize_scalar(cost, bounds=(low, high), method="bounded")
    return float(guess * math.exp(best.x)), -float(best.fun)


def _log_likelihoods(ratios: Array, number: Array, power: float) -> Array:
    """Return the log of the chance of 0, or of the density of log y, where y is `ratios` times μ.

    The density is a series over the number of amounts, of which only the terms near the largest
    matter (Dunn and Smyth, 2005). Where those are many they form a smooth bell, and a few stand
    for all.
    """
    found = -number
    some = ratios > 0
    expected = number[some, None]
    shape = _shape(power)
    likeliest = expected * ratios[some, None] ** (2 - power)
    step = np.maximum(np.floor(np.sqrt((power - 1) * likeliest)), 1)
    counts = np.maximum(np.round(likeliest), 1) + step * _TERMS
    possible = counts >= 1
    counts = counts.clip(min=1)
    scaled = expected * shape * ratios[some, None]  # y over the scale of one amount
    poisson = counts * np.log(expected) - expected - special.gammaln(counts + 1)
    gamma = counts * shape * np.log(scaled) - scaled - special.gammaln(counts * shape)
    found[some] = special.logsumexp(poisson + gamma, axis=1, b=possible * step)
    return found


def _quantiles(shares: Array, number: Array, shape: float) -> Array:
    """Return quantiles of sums of amounts, as multiples of their means; all have shape (m,)."""
    found = np.zeros(len(number))
    many = number > _MANY
    found[many] = _shifted_gamma(shares[many], number[many], shape)
    few = np.flatnonzero(~many & (np.exp(-number) < shares))
    few = few[np.argsort(number[few])]  # so that rows which need few terms share a chunk
    for part in chunks(slice(0, len(few)), 2 * _MANY):
        rows = few[part]
        found[rows] = _by_series(shares[rows], number[rows], shape)
    return found


def _shifted_gamma(shares: Array, number: Array, shape: float) -> Array:
    """Return the quantiles of the gamma that is shifted to have the sum's first three moments."""
    own_shape = number * shape * (shape + 1) * 4 / (shape + 2) ** 2
    own_mean = 2 * (shape + 1) / (shape + 2)
    own = own_mean * special.gammaincinv(own_shape, shares) / own_shape
    return np.asarray(own + 1 - own_mean).clip(min=0.0)


def _by_series(shares: Array, number: Array, shape: float) -> Array:
    """Find where the sum over each number of amounts leaves the wanted share above."""
    most = math.ceil(number.max() + 8 * math.sqrt(number.max()) + 8)  # a chance of 1e-12 is left
    counts = np.arange(1, most + 1)
    log_chances = np.outer(np.log(number), counts) - number[:, None] - special.gammaln(counts + 1)
    chances = np.exp(log_chances)
    above = 1 - shares

    def surplus(log_scaled: Array, rows: Array) -> Array:
        tails = special.gammaincc(counts * shape, np.exp(log_scaled)[:, None])
        own = rows.astype(np.intp)
        return np.asarray(np.einsum("ij,ij->i", chances[own], tails) - above[own])

    # Given that there is an amount, the sum lies between one amount and `most` of them.
    given_any = np.minimum(above / -np.expm1(-number), 1.0)
    low = special.gammainccinv(shape, given_any) / 2
    high = special.gammainccinv(most * shape, given_any) * 2
    bracket = tuple(np.log(np.maximum([low, high], _SMALLEST)))
    rows = np.arange(len(number), dtype=float)
    root = elementwise.find_root(surplus, bracket, args=(rows,), tolerances={"xatol": 1e-9})
    return np.asarray(np.where(root.success, np.exp(root.x), 0.0) / (number * shape))
