import pickle

import numpy as np
import pytest

from kblp._families.links import IDENTITY, LOG, LOGIT
from kblp._rules.callables import Knowledge
from kblp._rules.link_scale import on_link_scale
from kblp._util.errors import InputError
from tests.builders import bound

POINTS = np.random.default_rng(0).uniform(0, 1, (400, 2))


def bind(knowledge):
    return bound(knowledge, ("a", "b"))


def differentiable(function):
    def evaluate(points, axes, over=()):
        if not axes:
            return function(points)
        step = 1e-6 * np.eye(2)[axes[0]]
        return (function(points + step) - function(points - step)) / 2e-6

    return evaluate


def eta(points):
    return 2 * np.sin(7 * points[:, 0]) * np.cos(5 * points[:, 1]) - 0.5


@pytest.mark.parametrize("link", [LOGIT, LOG], ids=["logit", "log"])
@pytest.mark.parametrize(
    "knowledge",
    [
        "f >= 0.3",
        "1 - 2*f >= 0",
        "f(a=0.2) <= 0.4",
        "f >= a - 0.3",
        "2*f <= 0.1 + 3*b",
        "decreasing(b)",
        "f(a=1) >= f",
        Knowledge(lower=lambda X: X[:, 0] - 0.3),
        Knowledge(upper=lambda X: 0.1 + 2 * X[:, 0]),
        Knowledge(lower=0, derivative="a"),
    ],
)
def test_the_same_points_break_a_claim_on_either_scale(knowledge, link):
    statement = bind(knowledge)
    (linked,) = on_link_scale(statement, link).claims
    mean = differentiable(lambda points: link.inverse(eta(points)))
    broken = statement.claims[0].violation(mean, POINTS) > 0
    assert 0 < broken.sum() < len(POINTS)
    np.testing.assert_array_equal(linked.violation(differentiable(eta), POINTS) > 0, broken)


def test_claims_on_the_link_itself_are_kept():
    linked = bind("d(link(f), a, a) >= 0 and link(f(a=0)) <= 2 + link(f)")
    plain = bind("convex(a) and f(a=0) <= 2 + f")
    for link in IDENTITY, LOGIT:
        assert on_link_scale(linked, link).claims == plain.claims


def test_a_bound_that_every_mean_meets_leaves_no_claim():
    assert on_link_scale(bind("0 <= f <= 1"), LOGIT).claims == ()
    assert on_link_scale(bind("0 <= f <= 1"), LOG).claims == bind("f <= 0").claims


@pytest.mark.parametrize("text", ["f <= 0", "a == 0 => f == 0", "f >= 1", "f >= 2*a"])
def test_an_impossible_bound_is_refused(text):
    with pytest.raises(InputError, match="strictly between 0 and 1"):
        pickle.loads(pickle.dumps(on_link_scale(bind(text), LOGIT))).claims[0].target(POINTS)


@pytest.mark.parametrize(
    "text",
    [
        "convex(a)",
        "convex(a, b)",
        "integral(f, a) <= 1",
        "d(f, a) <= 1",
        "f(a=1) >= 2*f",
        "f(a=1) >= f + 1",
        "a*f >= 1",
        "link(f) >= f",
    ],
)
def test_other_claims_must_be_written_for_the_link(text):
    with pytest.raises(InputError, match=r"d\(link\(f\), x, x\) >= 0"):
        on_link_scale(bind(text), LOG)
