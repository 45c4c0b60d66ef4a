"""The paper's problems, and an independent solution of any small problem."""

import numpy as np
from scipy.optimize import linprog

import kblp

BOX = [(-4, 4), (-4, 4)]
BACKENDS = ["interior", "highs", "scipy", "glpk", "cbc", "clarabel"]


def grid(n, half_width=4):
    axis = np.linspace(-half_width, half_width, n)
    return np.array([(a, b) for a in axis for b in axis])


def tower(X):
    radius = np.hypot(X[:, 0], X[:, 1])
    return np.select([radius <= 1, radius <= 2, radius <= 3, radius <= 4], [4.0, 3.0, 2.0, 1.0])


def cap(X):
    return 4 - X[:, 0] ** 2 - X[:, 1] ** 2


def on_tower_data(*knowledge, mu=1, n=20, scale=1.0):
    X = grid(n)
    y = scale * np.minimum(tower(X), 2)
    return kblp.Problem(X, y, kernel=kblp.Gaussian(mu), C=10, knowledge=knowledge)


def is_tower(n=50, scale=1.0, **options):
    def height(X):
        return scale * tower(X)

    return kblp.Knowledge(lower=height, upper=height, mesh=kblp.Grid(BOX, n), **options)


def literal_objective(X, y, kernel, C, sides=(), centers=None, quantile=0.5):
    """Solve the LP as written in a textbook, sharing no code with kblp.

    Each side is (sign, mesh, h, g or None, nu or None), with sign +1 for a lower bound.
    Returns None if the LP is infeasible.
    """
    centers = X if centers is None else centers
    m, n = len(X), len(centers)
    widths = [len(mesh) + (0 if g is None else g.shape[1]) for _, mesh, _, g, _ in sides]

    def values(points):
        K = kernel(points, centers)
        return np.hstack([K, -K, np.ones((len(K), 1)), -np.ones((len(K), 1))])

    over, under = np.full(m, 2 * C * (1 - quantile)), np.full(m, 2 * C * quantile)
    cost = [np.ones(2 * n), [0, 0], under, over]
    A_eq = np.hstack([values(X), np.eye(m), -np.eye(m), np.zeros((m, sum(widths)))])
    A_ub, b_ub, start = [np.zeros((0, A_eq.shape[1]))], [[]], 2 * n + 2 + 2 * m
    for (sign, mesh, h, g, nu), width in zip(sides, widths, strict=True):
        rows = np.zeros((len(mesh), A_eq.shape[1]))
        rows[:, : 2 * n + 2] = sign * values(mesh)
        z = np.eye(len(mesh)) * (nu is not None)
        rows[:, start : start + width] = z if g is None else np.hstack([z, g])
        A_ub.append(-rows)
        b_ub.append(-sign * h)
        cost += [np.full(len(mesh), nu or 0.0), np.zeros(width - len(mesh))]
        start += width
    tight = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
    result = linprog(
        np.concatenate(cost), np.vstack(A_ub), np.concatenate(b_ub), A_eq, y, options=tight
    )
    assert result.status in (0, 2), result.message
    return result.fun


def random_problem(seed, mesh_size=60, **options):
    """Return a Problem with every kind of knowledge in play, and the literal LP's arguments."""
    rng = np.random.default_rng(seed)
    d, m = rng.integers(1, 4), rng.integers(3, 40)
    X = rng.uniform(-2, 2, (m, d))
    X[-1] = X[0]
    y = np.sin(2 * X).sum(axis=1) + 0.2 * rng.normal(size=m)
    kernels = [kblp.Gaussian(rng.uniform(0.5, 4)), kblp.Laplacian(1.0), kblp.Polynomial(3)]
    kernel, C, quantile = kernels[seed % 3], 10 ** rng.uniform(-1, 2), rng.choice([0.5, 0.5, 0.8])
    knowledge, sides = [], []
    for k in range(rng.integers(1, 4)):
        mesh = rng.uniform(-2, 2, (mesh_size, d))
        mesh = mesh[np.argsort(mesh[:, 0])]
        slope, shift, edge = rng.normal(size=d) / 2, rng.normal() / 2, rng.uniform(0, 1.5)
        # Only the first statement may be hard, and never with two sides, so a constant can meet it.
        kind = rng.choice(["lower", "upper"] if k == 0 else ["lower", "upper", "band", "equal"])
        nu = None if k == 0 and rng.random() < 0.6 else 10 ** rng.uniform(-2, 3)

        def low(P, slope=slope, shift=shift):
            return np.tanh(P @ slope) + shift

        def high(P, low=low):
            return low(P) + 0.5

        def where(P, edge=edge):
            return np.column_stack([P[:, 0] - edge, -1.5 - P[:, -1]])

        lower = None if kind == "upper" else low
        upper = {"lower": None, "equal": low}.get(kind, high)
        restrict = bool(rng.random() < 0.6)
        knowledge.append(
            kblp.Knowledge(
                lower=lower, upper=upper, where=where, mesh=mesh, nu=nu, restrict=restrict
            )
        )
        kept = mesh[(where(mesh) <= 0).all(axis=1)] if restrict else mesh
        sides += [
            (sign, kept, h(kept), where(kept), nu) for sign, h in ((1, lower), (-1, upper)) if h
        ]
    options = {"quantile": quantile} | options
    problem = kblp.Problem(X, y, kernel=kernel, C=C, knowledge=knowledge, **options)
    return problem, {"X": X, "y": y, "kernel": kernel, "C": C, "sides": sides, "quantile": quantile}


def wave(rows, features, seed=0):
    """Noisy rows in the unit cube, whose mean dips below 0."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 1, (rows, features))
    return X, np.sin(5 * X[:, 0]) + X[:, 1] + 0.2 * rng.normal(size=rows)


def poisson_solution(X):
    return np.sin(np.pi * X).prod(axis=1) + X.prod(axis=1)


def poissons_equation(n, **options):
    """Ten noisy sensors, with the equation on n × n points and the values on the square's edge."""
    rng = np.random.default_rng(0)
    X, square = rng.uniform(0, 1, (10, 2)), [(0, 1), (0, 1)]
    y = poisson_solution(X) + 0.02 * rng.normal(size=10)
    mesh = kblp.Grid(square, n).points()
    equation = "d(f, x1, x1) + d(f, x2, x2) == -2*pi^2*sin(pi*x1)*sin(pi*x2)"
    knowledge = [
        kblp.rule(equation, mesh=mesh, weight=1e3),
        kblp.rule("f == x1*x2", mesh=mesh[(mesh % 1 == 0).any(axis=1)], weight=1e5),
    ]
    options |= {"kernel": kblp.Gaussian(5), "C": 10, "centers": kblp.Grid(square, 15).points()}
    return kblp.Problem(X, y, knowledge=knowledge, domain=square, **options)
