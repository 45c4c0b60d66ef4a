from contextlib import nullcontext

import numpy as np
import pytest

import kblp
from kblp._data.mesh import Grid
from kblp._rules.callables import Knowledge
from kblp._rules.rule import rule
from kblp._util.errors import InfeasibleKnowledge
from tests.builders import bound

NAMES, BOX = ("a", "b"), np.array([[0.0, 1.0]] * 2)
SOUND = ["increasing(a)", "-100 <= f <= 100", "a + b <= 0.2 => f <= 50 + a"]


def conflict(knowledge):
    X = Grid(BOX, 5).points()
    arguments = {"kernel": kblp.Gaussian(5), "linear": True, "feature_names": NAMES}
    try:
        kblp.Problem(X, X.prod(axis=1), knowledge=knowledge, **arguments).solve()
    except InfeasibleKnowledge as error:
        return error
    return None


@pytest.mark.parametrize(
    "pair",
    [
        ["a <= 0.001 => f <= 30", "b >= 0.999 => f >= 40"],
        ["a <= 0.5 => f >= 2", "a >= 0.5 and b == 0.3 => -2*f == 0"],
        ["a^2 + b^2 <= 0.5 => f >= 1", "a + b >= 0.99999 => f <= 0"],
        ["a == b => f >= 1", "a + 3*b == 1 => f <= 0"],
        ["f >= 1e-4 - (a - 0.3)^2 - (b - 0.6)^2", "f <= 0"],
        ["d(f, a) >= d(f, b) + 1", "a >= 0.9 => 3*d(f, b) >= 3*d(f, a)"],
        [rule("f >= 1", mesh=Grid(BOX, 101)), "a == 0.5 and b >= 0.995 => f <= 0"],
        [rule("f >= 1", mesh=Grid(BOX, 101)), rule("f <= 0", mesh=[[0.123, 0.0], [0.5, -0.0]])],
        [
            Knowledge(lower=1, where=lambda X: 1.999 - X.sum(axis=1), name="corner"),
            "a >= b => f <= 0",
        ],
        ["a <= f <= 0.999"],
    ],
)
def test_a_plain_conflict_is_named_with_a_point_of_both_regions(pair):
    error = conflict([*SOUND, *pair])
    statements = [bound(item, NAMES) for item in pair]
    assert error.statements == tuple(statement.name for statement in statements)
    assert all(statement.covers(np.array([error.point])) for statement in statements)


@pytest.mark.parametrize(
    "pair",
    [
        ["a <= 0.5 => f >= 2", "a >= 0.6 => f <= 0"],
        ["f >= 1.0000001", "f <= 1"],
        ["f >= 1", rule("f <= 0", weight=1)],
        ["f >= a", "f <= a"],
        ["f >= 1", "d(f, b) <= 0"],
        ["f(a=0) >= 1", "f(a=1) <= 0"],
        ["d(f, a) + d(f, b) >= 1", "d(f, a) + 2*d(f, b) <= 0"],
        [rule("f >= 1", mesh=Grid(BOX, 3)), "0.1 <= a <= 0.4 => f <= 0"],
        [rule("f >= 1", mesh=Grid(BOX, 3)), rule("f <= 0", mesh=[[0.5, 0.25]])],
    ],
)
def test_no_false_conflict_is_named(pair):
    assert conflict(pair) is None


def test_random_ranges_conflict_just_when_a_scan_says_so():
    rng, outcomes, x = np.random.default_rng(0), [], np.arange(9.0)
    for _ in range(30):
        rules, floor, ceiling = [], np.full(9, -np.inf), np.full(9, np.inf)
        for _ in range(3):
            (start, end), low = np.sort(rng.integers(9, size=2)), rng.integers(4)
            inside = (start <= x) & (x <= end)
            rules += [f"{start} <= x1 <= {end} => {low} <= f <= {low} + 1.5"]
            floor[inside] = np.maximum(floor[inside], low)
            ceiling[inside] = np.minimum(ceiling[inside], low + 1.5)
        problem = kblp.Problem(x, np.sin(x), kernel=kblp.Laplacian(1), knowledge=rules)
        outcomes.append((floor > ceiling).any())
        with pytest.raises(InfeasibleKnowledge) if outcomes[-1] else nullcontext():
            problem.solve()
    assert 5 < sum(outcomes) < 25
