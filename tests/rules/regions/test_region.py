import numpy as np
import pytest

from kblp._data.columns import default_names
from kblp._rules.callables import Knowledge
from kblp._rules.regions.region import Region, statement_box
from kblp._rules.regions.splitting import pieces_of
from kblp._rules.rule import rule
from kblp._util.errors import InputError
from tests.builders import bound


def bind(where, d=2, mesh=None):
    if callable(where):
        return bound(Knowledge(lower=0, where=where, mesh=mesh), default_names(d))
    return bound(rule(f"{where} => f >= 0", mesh=mesh, name="mine"), default_names(d))


def region(where, d=2, box=(0.0, 1.0), mesh=None):
    return Region(bind(where, d, mesh), np.broadcast_to(box, (d, 2)), default_names(d))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("0.5 <= x1 <= 30", [[0, 30], [0, 1]]),
        ("x1 == -2 or x2 >= 10", [[-2, 1], [0, 10]]),
        ("3*x1 >= 10", [[0, 10 / 3], [0, 1]]),
        ("(x1 - 9)^2 + x2^2 <= 1", [[0, 10], [-1, 1]]),
        ("x1 * x2 <= 0.5", [[0, 1], [0, 1]]),
    ],
)
def test_the_box_widens_to_the_limits_of_the_condition(where, expected):
    unit, statement = np.array([[0.0, 1.0]] * 2), bind(where)
    box = statement_box(statement, unit, np.array([False, False]))
    np.testing.assert_allclose(box, expected, rtol=1e-9)
    assert len(Region(statement, box, "ab").sample(10))
    assert statement_box(statement, unit, np.array([True, False]))[0].tolist() == [0, 1]


@pytest.mark.parametrize("as_text", [True, False])
@pytest.mark.parametrize(("d", "radius"), [(2, 0.0056), (10, 0.02)])
def test_a_tiny_ball_is_sampled_evenly(d, radius, as_text):
    text = " + ".join(f"({x} - 0.3)^2" for x in default_names(d)) + f" <= {radius}^2"
    ball = region(text if as_text else lambda X: ((X - 0.3) ** 2).sum(axis=1) - radius**2, d)
    offsets = (ball.sample(1000) - 0.3) / radius
    squares = (offsets**2).sum(axis=1)
    assert len(offsets) > 900
    assert squares.max() <= 1
    assert squares.mean() == pytest.approx(d / (d + 2), abs=0.02)
    assert np.abs(offsets.mean(axis=0)).max() < 0.05


@pytest.mark.parametrize(
    ("where", "d", "mean"),
    [
        ("x1 <= 0.5 or x2 <= 0.5", 2, 5 / 12),
        ("x1 == 0 or x1 == 1 or x2 == 0 or x2 == 1", 2, 0.5),
        ("x1 == x2", 2, 0.5),
        ("abs(x1 - x2) <= 1e-7", 2, 0.5),
        ("0.999 <= x1^2 + x2^2 <= 1", 2, 2 / np.pi),
        (" + ".join(default_names(10)) + " == 1", 10, 0.1),
        (lambda X: X[:, 0], 1, 0.0),
    ],
)
def test_a_sample_has_the_mean_of_its_region(where, d, mean):
    found = region(where, d)
    points = found.sample(2000)
    assert found.statement.covers(points).all()
    np.testing.assert_allclose(points.mean(axis=0), mean, atol=0.02)
    np.testing.assert_array_equal(points, region(where, d).sample(2000))


def test_anchors_are_exact_and_every_alternative_gets_points():
    assert region("x1 == 0.1 and x2 <= 0.7").box.tolist() == [[0.1, 0.1], [0.0, 0.7]]
    assert region("x1 == 0 or x1 == 1", 1).sample(50).tolist() == [[0], [1]]
    points = region("x1 >= 0.5 or (x1 - 0.1)^2 + (x2 - 0.1)^2 <= 1e-8").sample(200)
    assert 0 < (points[:, 0] < 0.5).sum() < 10


def test_many_alternatives_are_not_all_multiplied_out():
    found = region(" and ".join(f"({x} <= 0.4 or {x} >= 0.6)" for x in default_names(12)), 12)
    assert len(found.pieces) <= 64
    assert (np.abs(found.sample(200) - 0.5) >= 0.1 - 1e-12).all()


@pytest.mark.parametrize("where", ["(x1 - 0.3)^2 + (Y - 0.6)^2 <= 0.01", "x1 + Y == 1"])
def test_units_do_not_matter(where):
    plain = region(where.replace("Y", "x2"))
    scaled = region(where.replace("Y", "x2/1000"), box=[(0.0, 1.0), (0.0, 1000.0)])
    np.testing.assert_allclose(scaled.sample(100) / [1, 1000], plain.sample(100), atol=1e-9)


@pytest.mark.parametrize(
    "where", ["x1 >= 2", "x1 == x2 and x1 == x2 + 0.1", "x1*(1 - x1) >= 0.26", lambda X: X + 1]
)
def test_an_empty_region_is_an_error(where):
    with pytest.raises(InputError, match=r"'mine' is empty.*x1 in \[0, 1\].*domain"):
        region(where)


def test_a_curved_equality_needs_a_mesh():
    with pytest.raises(InputError, match="give a mesh"):
        region("x1^2 + x2^2 == 1")
    mesh = np.array([[0.6, 0.8], [0.5, 0.5], [1.0, 0.0]])
    np.testing.assert_array_equal(region("x1^2 + x2^2 == 1", mesh=mesh).sample(9), mesh[[0, 2]])


@pytest.mark.parametrize("where", ["x1^2 + x2^2 <= 1", lambda X: (X**2).sum(axis=1) - 1])
def test_projection_lands_on_the_nearest_edge(where):
    disc = region(where, box=(-2.0, 2.0))
    angles = np.linspace(0, 6, 40)
    rim = np.column_stack([np.cos(angles), np.sin(angles)])
    moved = disc.project(0.9 * np.roll(rim, 1, axis=0), 1.001 * rim)
    assert disc.contains(moved).all()
    np.testing.assert_allclose(moved, rim, atol=1e-3)


def test_projection_keeps_equalities():
    found = region("x1 + x2 + x3 == 1 or x1 == 1", 3)
    inside = found.sample(200)
    moved = found.project(inside, inside + np.random.default_rng(0).normal(0, 0.3, inside.shape))
    assert (np.isclose(moved.sum(axis=1), 1) | (moved[:, 0] == 1)).all()
    assert ((moved >= 0) & (moved <= 1)).all()
    assert (moved != inside).any(axis=1).mean() > 0.95


@pytest.mark.parametrize(
    ("where", "is_box"),
    [
        ("0.1 <= x1 < 1/2 and x2 == 1", True),
        ("2*x1 == 1", True),
        ("x1 + x2 == 1 and 3*x1 == 1", True),
        ("x1 == x2", False),
        ("x1 <= x2", False),
    ],
)
def test_a_piece_knows_whether_it_is_its_box(where, is_box):
    assert [piece.is_box for piece in region(where).pieces] == [is_box]


def test_the_pieces_of_a_random_condition_are_its_points():
    rng = np.random.default_rng(0)
    points = rng.random((500, 3))

    def condition(depth):
        if not depth:
            left = rng.choice(["x1", "x2", "x3", "x1*x2"], p=[0.3, 0.3, 0.3, 0.1])
            return f"{left} {rng.choice(['<=', '>='])} {rng.integers(1, 10) / 10}"
        members = (f"({condition(depth - 1)})" for _ in range(rng.integers(2, 5)))
        return (" or " if depth % 2 else " and ").join(members)

    for depth in [1, 2, 3] * 6:
        statement = bind(condition(depth), 3)
        inside = np.zeros(len(points), dtype=bool)
        for piece in pieces_of(statement.where, np.array([[0.0, 1.0]] * 3)):
            inside |= piece.contains(points)
        np.testing.assert_array_equal(inside, statement.covers(points))


def test_a_staircase_of_clauses_becomes_plain_boxes():
    found = region(" and ".join(f"(x1 >= {k}/31 or x2 >= 1 - {k}/31)" for k in range(1, 31)))
    assert [piece.is_box for piece in found.pieces] == [True] * 31


def test_a_huge_box_is_refused():
    with pytest.raises(InputError, match="smaller domain"):
        region("x1 >= 0", box=(-1e308, 1e308))
