from fractions import Fraction

import numpy as np
import pytest

from kblp._rules.regions.contraction import contract
from kblp._util.intervals import Interval, exactly
from tests.builders import bound

FORMULAS = [
    "a*b - a/b",
    "a^2 + b^3",
    "a^-2 - b^-1",
    "a^0.7 + sqrt(b)",
    "a^b",
    "exp(a) * log(b)",
    "sin(3*a) - cos(5*b)",
    "tanh(a) + abs(b - 1)",
    "min(a, -b) * max(a, b)",
]


def boxes(count):
    rng = np.random.default_rng(0)
    ends = rng.normal(size=(2, count, 2))
    ends[:, ::2] = ends[:, ::2].round()  # zeros at the ends, and boxes of no width
    low, high = np.sort(ends, axis=0)
    shares = np.vstack([rng.random((40, 2)), [[0, 0], [0, 1], [1, 0], [1, 1]]])[:, None]
    return low, high, np.clip(low + shares * (high - low), low, high)


@pytest.mark.parametrize("formula", FORMULAS)
def test_an_enclosure_holds_every_defined_value(formula):
    target = bound(f"f <= {formula}", ("a", "b")).claims[0].target
    low, high, inner = boxes(2000)
    bounds = target.enclose(Interval(low, high))
    values = np.array([target.unchecked(points) for points in inner])
    assert ((bounds.low <= values) & (values <= bounds.high))[np.isfinite(values)].all()
    assert np.isfinite(bounds.magnitude).any()


@pytest.mark.parametrize("sense", ["<=", ">="])
@pytest.mark.parametrize("formula", FORMULAS)
def test_contraction_cuts_off_no_point_of_the_region(formula, sense):
    where = bound(f"{formula} {sense} 0.5 => f <= 0", ("a", "b")).where
    low, high, inner = boxes(60)
    for k in range(60):
        values = where.columns(inner[:, k])[:, 0]
        inside = inner[np.isfinite(values) & (values <= 0), k]
        box = contract(where, np.column_stack([low[k], high[k]]))
        assert not len(inside) or ((box[:, 0] <= inside) & (inside <= box[:, 1])).all()


def test_rounding_is_outwards():
    a, b = np.random.default_rng(0).normal(size=(2, 200))
    bounds = (exactly(a) + b) * a / b
    for x, y, low, high in zip(
        map(Fraction, a), map(Fraction, b), bounds.low, bounds.high, strict=True
    ):
        assert Fraction(low) <= (x + y) * x / y <= Fraction(high)
