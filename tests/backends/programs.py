"""Programs for the LP layer's tests, and a check of optimality that trusts no solver."""

from functools import cache

import clarabel
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from kblp_backends import LinearProgram, Status

inf = np.inf


def program(c, A, rows, columns, /, **blocks):
    """Build a program from a dense matrix and lists of (lower, upper) pairs."""
    A = sparse.csr_array(np.array(A, dtype=float).reshape(len(rows), len(c)))
    bounds = (*np.reshape(rows, (-1, 2)).T, *np.reshape(columns, (-1, 2)).T)
    return LinearProgram(np.array(c), A, *bounds, **blocks)


INFEASIBLE = program([1, 1], [[1, 1], [1, 1]], [(2, inf), (-inf, 1)], [(0, inf)] * 2)
UNBOUNDED = program([-1, 0], [[1, -1]], [(-inf, 1)], [(0, inf)] * 2)


def random_program(seed, m=14, n=18):
    """Make a program with every kind of bound, around a feasible point and feasible duals."""
    rng = np.random.default_rng(seed)

    def around(values):
        kind = rng.permutation(len(values)) % 5  # lower, upper, both, fixed, free
        width = rng.uniform(0.1, 2, (2, len(values))) * (kind != 3)
        lower = np.where(np.isin(kind, (1, 4)), -inf, values - width[0])
        upper = np.where(np.isin(kind, (0, 4)), inf, values + width[1])
        prices = rng.uniform(0, 1, (2, len(values)))
        return lower, upper, prices[0] * np.isfinite(lower) - prices[1] * np.isfinite(upper)

    A = rng.normal(size=(m, n)) * (rng.random((m, n)) < 0.5)
    x = 3 * rng.normal(size=n)
    *rows, duals = around(A @ x)
    *columns, reduced = around(x)
    blocks = {"data": slice(0, m // 2)}, {"alpha": slice(0, 3), "b": slice(3, 4)}
    return LinearProgram(A.T @ duals + reduced, sparse.csr_array(A), *rows, *columns, *blocks)


@cache
def slow_program():
    """Small to hand over, but minutes of work: the factors of a random sparse matrix fill in."""
    rng = np.random.default_rng(0)
    m, n = 6000, 12000
    A = sparse.random_array((m, n), density=8 / m, rng=rng, data_sampler=rng.normal, format="csr")
    b = A @ rng.random(n)
    return LinearProgram(rng.normal(size=n), A, b, b, np.zeros(n), np.ones(n))


def grid(n):
    axis = np.linspace(-4, 4, n)
    return np.array(np.meshgrid(axis, axis)).reshape(2, -1).T


def kernel_dual(X, y, mesh, h, *, mu, C, nu, lower=True):
    """Make the dual of fitting y at X with f <= h on the mesh, and f >= h too if `lower`."""
    K = np.exp(-mu * cdist(X, np.vstack([X, mesh]), "sqeuclidean"))
    boxes = [(-C, C)] * len(X) + [(-nu, nu * lower)] * len(mesh)
    rows = [(-1, 1)] * len(X) + [(0, 0)]
    return program(-np.append(y, h), np.vstack([K, np.ones(K.shape[1])]), rows, boxes)


def height(X):
    return np.clip(5 - np.ceil(np.hypot(*X.T)), 0, 4)


def tower(data, mesh, *, mu=1.0, nu=1e3):
    X, points = grid(data), grid(mesh)
    y, h = np.minimum(height(X), 2), height(points)
    return kernel_dual(X, y / 4, points, h / 4, mu=mu, C=10, nu=nu)


def flat_kernel(seed):
    X, mesh = np.random.default_rng(seed).uniform(-4, 4, (60, 2)), grid(14)
    y, h = np.minimum(height(X), 2), height(mesh)
    return kernel_dual(X, y / 4, mesh, h / 4, mu=2**-7, C=10, nu=1e6, lower=False)


def hyperboloid():
    t = np.arange(-5.0, 6)
    X, mesh = np.c_[t, t], np.c_[t, -t]
    return kernel_dual(X, t**2 / 25, mesh, -(t**2) / 25, mu=2**-10, C=1e4, nu=1e6, lower=False)


def kernel_least_squares(seed, *, mu, C, nu, rows=25, points=40):
    """Make the primal of a squared-loss fit with the 1-norm penalty, and f >= -0.3 on a mesh."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-3, 3, (rows + points, 2))
    y = np.sin(X[:rows, 0]) * np.cos(X[:rows, 1]) + 0.1 * rng.normal(size=rows)
    K = np.exp(-mu * cdist(X, X[:rows], "sqeuclidean"))
    A = np.hstack([K, -K, np.ones((len(X), 1)), np.eye(len(X))])
    sizes = [2 * rows, 1, rows, points]  # alpha's two signs, b, residuals, slacks
    bounds = [*zip(y, y, strict=True), *[(-0.3, inf)] * points]
    boxes = np.repeat([(0, inf), (-inf, inf), (-inf, inf), (0, inf)], sizes, axis=0)
    Q = sparse.diags_array(np.repeat([0.0, 0, C, 0], sizes))
    return program(np.repeat([1, 0, 0, nu], sizes), A, bounds, boxes, Q=Q)


def clarabel_optimum(lp):
    A = sparse.vstack([lp.A, sparse.eye_array(len(lp.c))], format="csr")
    lower, upper = np.append(lp.row_lower, lp.col_lower), np.append(lp.row_upper, lp.col_upper)
    equal = lower == upper
    capped, floored = np.isfinite(upper) & ~equal, np.isfinite(lower) & ~equal
    rows = sparse.vstack([A[equal], A[capped], -A[floored]], format="csc")
    sides = np.concatenate([upper[equal], upper[capped], -lower[floored]])
    cones = [clarabel.ZeroConeT(equal.sum()), clarabel.NonnegativeConeT(len(sides) - equal.sum())]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    Q = sparse.triu(lp.Q, format="csc")
    found = clarabel.DefaultSolver(Q, lp.c, rows, sides, cones, settings).solve()
    assert str(found.status) == "Solved"
    return found.obj_val


def errors(lp, solution):
    """Return the worst violation of a bound or of a dual's sign, and the relative duality gap."""
    x, duals = solution.x, solution.duals
    values = np.append(lp.A @ x, x)
    prices = np.append(duals, lp.c - lp.A.T @ duals)
    lower, upper = np.append(lp.row_lower, lp.col_lower), np.append(lp.row_upper, lp.col_upper)
    held = np.where(prices > 0, lower, upper)
    finite = np.isfinite(held)
    violation = max(np.maximum(lower - values, values - upper).max(), *abs(prices[~finite]), 0)
    return violation, abs(lp.c @ x - prices[finite] @ held[finite]) / max(1, abs(lp.c @ x))


def assert_optimal(lp, solution, tolerance=1e-8):
    assert solution.status is Status.OPTIMAL, solution.message
    assert max(errors(lp, solution)) <= tolerance
