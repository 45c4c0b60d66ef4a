import numpy as np
import pytest

from kblp._data.features import Feature
from kblp._rules.callables import Knowledge
from kblp._rules.regions.region import Region, statement_box
from kblp._rules.rule import rule
from kblp._rules.statement import Claim, Term
from kblp._util.errors import InputError

FEATURES = (
    Feature("job", ("a => (b", 'it\'s "so"', "College Grad", "")),
    Feature("grade", ("D", "C", "B", "A"), ordered=True),
    Feature("smoker", ("False", "True")),
    Feature("cyl", ("-1", "3", "4.0", "8")),
    Feature("day", date=True),
    Feature("age"),
)
NAMES = tuple(feature.name for feature in FEATURES)
BOX = np.array([[0, 3], [0, 3], [0, 1], [0, 3], [0, 20000], [0, 90.0]])


def bind(text):
    return rule(text)._bind(FEATURES)


@pytest.mark.parametrize(
    ("condition", "axis", "positions"),
    [
        ('job == "College Grad"', 0, [2]),
        ("'a => (b' == job", 0, [0]),
        ("job == 'it''s \"so\"'", 0, [1]),
        ("job != ''", 0, [-1, 0, 1, 2]),
        ('not job == "College Grad"', 0, [-1, 0, 1, 3]),
        ('not job != "College Grad"', 0, [2]),
        ('grade >= "B"', 1, [2, 3]),
        ('"D" < grade < "A"', 1, [1, 2]),
        ('not grade <= "C"', 1, [2, 3]),
        ("smoker == True", 2, [1]),
        ('smoker != "True"', 2, [-1, 0]),
        ("cyl == 3", 3, [1]),
        ('cyl == 4 or cyl == "8" or cyl == -1', 3, [0, 2, 3]),
    ],
)
def test_a_condition_picks_levels(condition, axis, positions):
    statement = bind(f"{condition} => f >= 0")
    points = np.zeros((5, 6))
    points[:, axis] = np.arange(-1, 4)  # from the code of an unseen level
    assert points[statement.covers(points), axis].tolist() == positions
    box = statement_box(statement, BOX, np.zeros(6, dtype=bool))
    np.testing.assert_array_equal(box, BOX)
    assert all(piece.is_box for piece in Region(statement, box, NAMES).pieces)


def test_claims_about_levels():
    good, poor = bind('f(grade="A") >= f(grade="C", smoker=False)').claims[0].terms
    point = np.full((1, 6), 9.0)
    assert good.location(point).tolist() == [[9, 3, 9, 9, 9, 9]]
    assert poor.location(point).tolist() == [[9, 1, 0, 9, 9, 9]]
    assert bind("increasing(grade)").claims == (Claim((Term(axes=(1,)),), ">=", 0.0),)


@pytest.mark.parametrize(
    "levels", [('job=""', 'job="College Grad"'), ("smoker=True", "smoker=False")]
)
def test_two_levels_of_one_feature_do_not_cancel(levels):
    assert len(bind("f({}) >= f({})".format(*levels)).claims[0].terms) == 2


def test_dates_are_days_since_1970():
    statement = bind('day >= "2020-03-01T12:00" => f >= day - "1970-01-11"')
    noon = np.datetime64("2020-03-01").astype(float) + 0.5
    assert Region(statement, BOX, NAMES).box[4].tolist() == [noon, 20000]
    assert statement.claims[0].target(np.full((1, 6), 25.0)) == 15


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('job == "college grd" => f >= 0', "unknown level 'college grd'; the nearest is 'College"),
        ("cyl == 2 => f >= 0", "unknown level '2'"),
        ("grade == A => f >= 0", "in quotes"),
        ("f(grade=age) >= 0", "in quotes"),
        ('job <= "" => f >= 0', "no order"),
        ('grade > "A" => f >= 0', "no level"),
        ("increasing(job)", "no order"),
        ("convex(grade)", "no curvature"),
        ("f >= 2*job", "no arithmetic"),
        ('age == "2020-01-01" => f >= 0', "holds numbers"),
        ('day >= "2020-02-30" => f >= 0', "a date such as"),
        ('increasing("age")', "name is needed"),
    ],
)
def test_errors(text, message):
    with pytest.raises(InputError, match=message):
        bind(text)


def test_a_callable_has_no_slope_along_unordered_levels():
    with pytest.raises(InputError, match="no order"):
        Knowledge(lower=0, derivative="job")._bind(FEATURES, "k")
