import copy
import dataclasses
import pickle
import random

import numpy as np
import pandas as pd
import pytest

from kblp._data.mesh import Grid
from kblp._rules.rule import rule
from kblp._rules.statement import VALUE, Claim, Term, values_of
from kblp._util.errors import InputError
from tests.builders import bound

POINTS = np.random.default_rng(0).uniform(0.1, 2, (50, 2))
A, B = POINTS.T


def bind(text, names=("a", "b"), **options):
    return bound(rule(text, **options), names)


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("0 <= f < 1", [Claim(VALUE, ">=", 0.0), Claim(VALUE, "<=", 1.0)]),
        ("2^3 > f", [Claim(VALUE, "<=", 8.0)]),
        ("f + 1 == 3", [Claim(VALUE, "==", 2.0)]),
        ("2*f >= 1", [Claim((Term(2.0),), ">=", 1.0)]),
        ("a > 1 => increasing(b)", [Claim((Term(axes=(1,)),), ">=", 0.0)]),
        (
            "decreasing(a) and convex(b) and concave(a)",
            [
                Claim((Term(axes=(0,)),), "<=", 0.0),
                Claim((Term(axes=(1, 1)),), ">=", 0.0),
                Claim((Term(axes=(0, 0)),), "<=", 0.0),
            ],
        ),
        ("d(f, a) >= d(f, b)", [Claim((Term(axes=(0,)), Term(-1.0, (1,))), ">=", 0.0)]),
        ("d(d(f, b), a) + d(f, a, b) == 0", [Claim((Term(2.0, (0, 1)),), "==", 0.0)]),
        ("d(f(a=0, b=1), a) == 0", [Claim((Term(1.0, (0,), ((0, 0.0), (1, 1.0))),), "==", 0.0)]),
    ],
)
def test_claims(text, claims):
    statement = bind(text)
    assert list(statement.claims) == claims
    assert statement.name == statement.text == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4 - a^2 - b**2", 4 - A**2 - B**2),
        ("-a^2 * 2^-b^2", -(A**2) * 2 ** -(B**2)),
        ("a / b / 2 - (a - b)", A / B / 2 - (A - B)),
        ("abs(a - 1) + sqrt(b) * exp(-a) - log(b)", abs(A - 1) + B**0.5 * np.exp(-A) - np.log(B)),
        ("sin(pi*a) + cos(b) * tanh(a)", np.sin(np.pi * A) + np.cos(B) * np.tanh(A)),
        ("min(a, b, 1) - max(a, .5e0)", np.minimum(POINTS.min(axis=1), 1) - np.maximum(A, 0.5)),
        ("1 / (1 + exp(1000*a + 1000))", 0 * A),
        pytest.param("a" + "-b+a*a" * 1500, A + 1500 * (A * A - B), id="long sum"),
        pytest.param("abs(" * 99 + "a" + ")" * 99, A, id="deep"),
    ],
)
def test_arithmetic(text, expected):
    (claim,) = pickle.loads(pickle.dumps(copy.deepcopy(bind(f"f <= {text}")))).claims
    assert claim.terms == VALUE
    np.testing.assert_allclose(claim.target(POINTS), expected, rtol=1e-10)


def test_relations_and_variable_coefficients():
    (claim,) = bind("a * (f(a=b, b=a) - 1) / b <= f(b=2*b)").claims
    swapped, stretched = claim.terms
    np.testing.assert_array_equal(swapped.location(POINTS), POINTS[:, ::-1])
    np.testing.assert_array_equal(stretched.location(POINTS), POINTS * [1, 2])
    np.testing.assert_allclose(values_of(swapped.coefficient, POINTS), A / B)
    np.testing.assert_allclose(claim.target(POINTS), A / B)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.5 <= a <= 1 and b > 1", (A >= 0.5) & (A <= 1) & (B >= 1)),
        ("a < 1 or b < 1 and a*b > 1", (A <= 1) | ((B <= 1) & (A * B >= 1))),
        ("not (0.5 < a < 1 or b > 1)", ~(((A > 0.5) & (A < 1)) | (B > 1))),
        ("a > 1 and log(a - 1) < -1", np.log(np.where(A > 1, A - 1, 1)) < -1),
        ("a < 1 or sqrt(a - 1) > 0.5", (A < 1) | (A > 1.25)),
    ],
)
def test_conditions(text, expected):
    statement = bind(f"{text} => f >= 0")
    assert np.isfinite(statement.where(POINTS)).all()
    np.testing.assert_array_equal(statement.covers(POINTS), expected)


def test_equalities_allow_for_rounding_but_no_more():
    line = np.arange(-1, 1, 0.1)[:, None]
    for value in 0, 0.3:
        assert bind(f"a == {value} => f == 0", ("a",), mesh=line).covers(line).sum() == 1
    circle = np.column_stack([np.cos(9 * A), np.sin(9 * A)])
    statement = bind("a^2 + b^2 == 1 => f == 0", mesh=circle)
    assert statement.covers(circle).all()
    assert not statement.covers(circle * (1 + 1e-9)).any()


@pytest.mark.parametrize(
    "written", ["µ", "ﬁt", "größe", "年齢", "उम्र", "lambda", "max", "`f`", "`pi`", "`a => (b^`"]
)
def test_names(written):
    names = ("μ", "fit", written.strip("`"))
    (claim,) = bind(f"{written} > 0 => d(f, {written}) <= {written}", names).claims
    assert (claim.terms[0].axes, claim.target.feature) == ((2,), 2)


@pytest.mark.parametrize(
    ("text", "message", "place"),
    [
        ("f = 1", "write '=='", "="),
        ("a = 0 => f == 1", "write '=='", "="),
        ("größe > 1 => 1 + f*f >= 0", "not linear", "f*f"),
        ("sqrt(f) >= 0", "not linear", "sqrt(f)"),
        ("1/f >= 0", "not linear", "1/f"),
        ("f > 0 => f <= 1", "cannot appear in a condition", "f"),
        ("f(a=f) >= 0", "cannot appear", "f"),
        ("f - f >= a", "nothing about f", "f - f >= a"),
        ("f >= 0 or f <= -1", "belong in the condition", "f >= 0 or f <= -1"),
        ("increasin(a)", "nearest is 'increasing'", "increasin"),
        ("d(f, a, a, a) >= 0", "order 3", "d(f, a, a, a)"),
        ("d(2*f, a) >= 0", "d takes f", "d(2*f, a)"),
        ("f >= 9^9^9^9", "too large", "9^9^9"),
        ("f >= 2a", "operator is missing", "a"),
        ("f >= (a", "never closed", "("),
        ("f >=", "value is missing", ">="),
        ("f >= a.real", "not allowed", "."),
        ("f >= __import__('os')", "unknown function", "__import__"),
        ("a == 'x => f >= 0", "between two quotes", "'"),
        ("f != 0", "cannot use '!='", "f != 0"),
        ("link(d(f, a)) >= 0", "link takes f alone", "link(d(f, a))"),
    ],
)
def test_errors_point_at_their_place(text, message, place):
    with pytest.raises(InputError, match=message) as caught:
        rule(text)
    _, shown, carets = str(caught.value).split("\n")
    assert shown[carets.index("^") : len(carets)] == place


def test_errors_that_need_the_features():
    with pytest.raises(InputError, match="unknown name 'incme'; the nearest is 'income'"):
        bind("f <= incme", ("age", "income"))
    point = np.array([[-1.0, 2.0]])
    with pytest.raises(InputError, match=r"at \(a=-1, b=2\).*\n.*\n {13}\^{6}$"):
        bind("f <= 1 + log(a) * b").claims[0].target(point)
    with pytest.raises(InputError, match="undefined"):
        bind("b > 0 and log(a) < 1 => f >= 0").covers(point)


@pytest.mark.parametrize(
    "text",
    [
        "f >= " + "1+" * 5000 + "1",
        "f >= " + "(" * 101 + "1" + ")" * 101,
        "f >= " + "-" * 101 + "a",
        "f >= " + "-" * 9000 + "a",
        "f >= " + "a^" * 4000 + "a",
        "not " * 2000 + "a > 0 => f >= 0",
    ],
    ids=len,
)
def test_limits(text):
    with pytest.raises(InputError, match=r"limit is 10,000|100 levels"):
        rule(text)


def test_a_rule_that_multiplies_out_too_far_is_refused():
    with pytest.raises(InputError, match="too long once multiplied out"):
        rule("(" + " + ".join(f"f(a={k})" for k in range(90)) + ") * (a" + " + a" * 200 + ") >= 0")


def test_any_text_is_a_rule_or_an_input_error():
    vocabulary = """f f a b d( f( a= min( convex( ( ) ) , + - * / ^ 0 2 <= >= == => and or not
        link( integral( unimodal( != 'x' ' True"""
    words, rng, accepted = vocabulary.split(), random.Random(0), 0
    for _ in range(6000):
        text = [
            "a",
            "<=",
            "1",
            "=>",
            "d(",
            "f(",
            "a=",
            "b",
            ")",
            ",",
            "a",
            ")",
            ">=",
            "(",
            "2",
            ")",
        ]
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(text))
            text[start : start + rng.randint(0, 2)] = rng.choices(words, k=rng.randint(0, 2))
        try:
            accepted += bool(bind(" ".join(text)).claims)
        except InputError:
            continue
    assert accepted > 100


@pytest.mark.parametrize(
    "mesh", [None, POINTS, Grid([(0, 1)] * 2, 3), pd.DataFrame(POINTS, columns=["b", "a"])]
)
def test_rules_are_values(mesh):
    original = rule(" f>=  a", mesh=mesh, nu=2)
    for twin in pickle.loads(pickle.dumps(original)), copy.deepcopy(original):
        assert (twin, hash(twin), str(twin)) == (original, hash(original), " f>=  a")
    assert original != rule(" f>=  a", mesh=POINTS + 1, nu=2)
    with pytest.raises(dataclasses.FrozenInstanceError):
        original.nu = 3
