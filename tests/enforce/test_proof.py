import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

from kblp._enforce.bounds import Bounder
from kblp._enforce.proof import bound_at_a_glance, can_prove, prove
from kblp._prediction.prediction import Prediction
from kblp._rules.callables import Knowledge
from kblp._util.errors import InputError
from kblp.kernels import Gaussian, Laplacian, Linear, Polynomial
from tests.builders import assert_bounds_hold, claim_in_cube, kernel_basis


def can_be_proved(f, claim, region):
    return can_prove(Prediction(f), claim, region)


def function(kernel, centers, alpha, affine=(0.0,), standardize=False):
    centers = np.array(centers, dtype=float)
    d = centers.shape[1]
    mean, spread = np.linspace(0.2, 0.5, d), np.linspace(0.6, 1.7, d)
    basis = kernel_basis(kernel, centers, len(affine) > 1, mean, spread, standardize)
    return basis.function(np.append(alpha, affine))


def random_function(kernel, d, seed=0, standardize=True, size=1.0):
    rng = np.random.default_rng(seed)
    centers, alpha = rng.uniform(-1, 1, (12, d)), size * rng.normal(size=12)
    return function(kernel, centers, alpha, rng.normal(size=d + 1), standardize)


KERNELS = [Gaussian(2.0), Gaussian(300.0), Laplacian(1.5), Polynomial(3), Polynomial(12), Linear()]
CLAIMS = [
    "f >= 0",
    "f <= x1",
    "increasing(x1)",
    "concave(x1)",
    "x1*d(f, x1) - 2*f + d(f, x1, x1) == x1^2",
    "f(x1=-x1) == f",
    "d(f(x1=x1^2), x1) <= f(x1=0.5)",
]
ON_CURVATURE = ["concave(x1)", "x1*d(f, x1) - 2*f + d(f, x1, x1) == x1^2"]


@pytest.mark.parametrize("d", [1, 2, 3, 7])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_no_point_beats_its_box_for_any_kernel(kernel, d):
    size = 0.1 ** (6 + d) if kernel == Polynomial(12) else 1.0
    f = random_function(kernel, d, standardize=d != 2, size=size)
    for text in CLAIMS[:3] if d == 7 else CLAIMS:
        smooth_enough = not isinstance(kernel, Laplacian) or text not in ON_CURVATURE
        assert can_be_proved(f, *claim_in_cube(text, d)) == smooth_enough
        if smooth_enough:
            # Only the range of a Laplacian's slope is known.
            by_range = isinstance(kernel, Laplacian) and ("d(" in text or "increasing" in text)
            assert_bounds_hold(f, text, d, closely=1e-2 if by_range else 1e-6)


@pytest.mark.parametrize("sense", ["<=", ">="])
@pytest.mark.parametrize(
    "text",
    [
        "f ? abs(x1 - x2) + min(x1, x2^2, 0.3) - max(x1*x2, 0)",
        "f ? sqrt(x1 + 1) + log(x2 + 1.01)",
        "f ? sin(9*x1*x2) * cos(5*x2) + tanh(4*x1)",
        "f ? exp(-30*x1^2) / (1.1 + x2) + x1^5",
        "f ? (x1 + 1)^(x2 + 2) + 2^x1 + (x2 + 1)^1.3 + (x1 - 2)^-3",
        "exp(x1)*d(f, x1, x2) ? d(f, x2)/(2 + x1)",
        "f(x1=x2, x2=x1) ? f",
        "x1^2 + x2^2 <= 0.6 and x1 + x2 >= 0.1 => f ? sqrt(0.7 - x1^2 - x2^2)",
        "x1 > 0 and log(x1) < x2 => f ? 0",
        "x1 + 2*x2 == 0.5 => d(f, x1) ? x2",
        "x1 == 0.25 => d(f, x1, x2) ? x2",
    ],
)
def test_no_point_beats_its_box_for_any_expression(text, sense):
    assert_bounds_hold(random_function(Gaussian([1.0, 3.0]), 2), text.replace("?", sense), 2)


@pytest.mark.parametrize("kernel", [Gaussian(3.0), Laplacian(2.0), Polynomial(4)], ids=repr)
@pytest.mark.parametrize(
    "condition", ["", "x1^2 + x2^2 <= 0.5 =>", "x1 == x2 =>", "x1 == 1 or x1*x2 >= 0.5 =>"]
)
def test_a_bound_is_proved_just_above_the_maximum_and_refuted_just_below(kernel, condition):
    f = random_function(kernel, 2, seed=3)
    claim, region = claim_in_cube(f"{condition} f <= -100", 2)
    top = prove(f, claim, region, 1e-6).worst - 100
    found = prove(f, *claim_in_cube(f"{condition} f <= {top - 1e-3}", 2), 1e-7)
    top = f(found.points[:1])[0]
    top = f(prove(f, *claim_in_cube(f"{condition} f <= {top - 1e-5}", 2), 1e-7).points[:1])[0]

    grid = np.array(list(itertools.product(np.linspace(-1, 1, 301), repeat=2)))
    assert not found.holds
    assert region.contains(found.points).all()
    assert prove(f, *claim_in_cube(f"{condition} f <= {top}", 2), 1e-6).holds
    assert f(grid[region.contains(grid)]).max() <= top + 1e-6
    assert not prove(f, *claim_in_cube(f"{condition} f <= {top - 2e-6}", 2), 1e-6).holds


def test_a_fit_that_breaks_a_rule_between_its_mesh_points_is_mended_and_then_proved():
    rng = np.random.default_rng(0)
    X = np.linspace(-1, 1, 25)[:, None]
    y = np.maximum(X[:, 0], 0) + 0.05 * rng.normal(size=25)
    basis = kernel_basis(Gaussian(8.0), X, False, np.zeros(1), np.ones(1))
    claim, region = claim_in_cube("increasing(x1)", 1)
    mesh, K, eye, one = X[::2], basis.own_columns(X), np.eye(25), np.ones((25, 1))
    verdicts = []
    while True not in verdicts and len(verdicts) < 30:
        slopes = basis.own_columns(mesh, (0,))
        answer = linprog(
            np.r_[np.ones(50), 0, 0, np.full(50, 1e3)],
            A_ub=np.hstack([-slopes, slopes, np.zeros((len(mesh), 52))]),
            b_ub=np.zeros(len(mesh)),
            A_eq=np.hstack([K, -K, one, -one, eye, -eye]),
            b_eq=y,
        ).x
        f = basis.function(np.append(answer[:25] - answer[25:50], answer[50] - answer[51]))
        proof = prove(f, claim, region, 1e-6)
        mesh, verdicts = np.vstack([mesh, proof.points]), [*verdicts, proof.holds]
    assert (verdicts[0], verdicts[-1]) == (False, True)
    assert f(np.linspace(-1, 1, 200_001)[:, None], (0,)).min() >= -1e-6


@pytest.mark.parametrize("d", [1, 2, 3])
def test_a_spike_a_millionth_wide_is_found(d):
    flat = function(Gaussian(1.0), [[0.0] * d], [0.1], [0.5])
    spiked = function(Gaussian(1e12), [[0.3137] * d], [-2.0], [1.0])
    for f, text in (flat, "f >= 2*exp(-((x1 - 0.3137)/1e-6)^2)"), (spiked, "f >= 0"):
        proof = prove(f, *claim_in_cube(text, d), 1e-6)
        assert not proof.holds
        assert proof.worst > 0.99
        assert proof.points[0, 0] == pytest.approx(0.3137, abs=1e-7)


def test_a_single_point_and_a_function_with_no_centres():
    f = function(Gaussian(1.0), np.zeros((0, 2)), [], [1.0, 2.0, 0.0])
    assert prove(f, *claim_in_cube("x1 == 0.5 and x2 == 0 => f == 2", 2), 1e-9).holds
    assert prove(f, *claim_in_cube("x1 == 0.5 and x2 == 0 => f == 3", 2), 1e-9).worst == 1
    assert prove(f, *claim_in_cube("d(f, x1) == 2", 2), 1e-9).holds


def test_a_true_claim_is_not_called_proved_when_the_budget_or_the_precision_runs_out():
    f = function(Gaussian(5.0), [[0.5, 0.1], [0.1, 0.5]], [1.0, 1.0])
    symmetric = claim_in_cube("f(x1=x2, x2=x1) == f", 2)
    assert prove(f, *symmetric, 1e-3).holds
    assert not prove(f, *symmetric, 1e-3, effort=1e-6).holds
    cancelling = function(Gaussian(1.0), [[0.0], [0.0]], [1e12, -1e12])
    assert not prove(cancelling, *claim_in_cube("f >= 0", 1), 1e-6, effort=0.01).holds


def test_a_target_that_is_undefined_in_the_region_is_an_error():
    with pytest.raises(InputError, match="undefined"):
        prove(random_function(Gaussian(1.0), 1), *claim_in_cube("f >= log(x1) - 100", 1), 1e-6)


def test_callables_are_out_of_reach():
    f = random_function(Gaussian(1.0), 1)
    assert can_be_proved(f, *claim_in_cube(Knowledge(lower=0, derivative=0), 1))
    assert not can_be_proved(f, *claim_in_cube(Knowledge(lower=lambda X: X[:, 0]), 1))
    assert not can_be_proved(f, *claim_in_cube(Knowledge(lower=0, where=lambda X: X[:, 0]), 1))
    assert not can_be_proved(random_function(lambda X, Y: X @ Y.T, 1), *claim_in_cube("f >= 0", 1))
    assert not can_be_proved(random_function(Laplacian(1.0), 1), *claim_in_cube("convex(x1)", 1))


def test_a_proof_that_rounding_rules_out_ends_early(monkeypatch):
    boxes = []
    bound = Bounder.__call__

    def counted(self, low, high):
        boxes.append(len(low))
        return bound(self, low, high)

    monkeypatch.setattr(Bounder, "__call__", counted)
    cancelling = function(Gaussian(1.0), [[0.5, 0.1]] * 2, [1e8, -1e8])
    assert not prove(cancelling, *claim_in_cube("f == 0", 2), 1e-6).holds
    assert sum(boxes) < 50_000


@pytest.mark.parametrize("seed", range(6))
def test_a_glance_bounds_a_small_region_closely(seed):
    rng = np.random.default_rng(seed)
    basis = kernel_basis(Gaussian(3), rng.uniform(-1, 1, (9, 2)), True, np.zeros(2), np.ones(2))
    f, (a, b) = basis.function(rng.normal(size=basis.size)), rng.uniform(0.1, 0.9, 2)
    where = f"(x1 - {a})^2 + (x2 - {b})^2 <= 0.02^2 or (x1 + {a})^2 + x2^2 <= 0.01^2"
    claim, region = claim_in_cube(f"{where} => f >= x1", 2)
    worst = claim.violation(f, region.sample(2000)).max()
    assert worst <= bound_at_a_glance(f, claim, region) < worst + 0.2
