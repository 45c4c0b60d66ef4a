"""The kernel model and its cost, written again from the manual, and minimised by Clarabel."""

from dataclasses import dataclass, replace

import clarabel
import numpy as np
from scipy import sparse

import kblp
from benchmarks.campaign.draws import deviation
from benchmarks.campaign.small.cases import Case

EPS = np.finfo(float).eps
# Eigenvalues of K below this share of the largest are left out of the l2 reference. That can only
# raise its cost, and keeps its columns accurate.
SMALLEST_EIGENVALUE = 1e-11


def kernel_matrix(kernel, Z, centers, axes):
    """Return k(z, centre), differentiated in z along `axes`."""
    gaps = Z[:, None] - centers
    if isinstance(kernel, kblp.Laplacian):
        return np.exp(-kernel.mu * np.sqrt((gaps**2).sum(axis=2)))
    if isinstance(kernel, kblp.Gaussian):
        mu = np.broadcast_to(kernel.mu, Z.shape[1])
        K = np.exp(-(gaps**2) @ mu)
        if not axes:
            return K
        slope = -2 * mu[axes[0]] * gaps[:, :, axes[0]]
        return K * (slope if len(axes) == 1 else slope**2 - 2 * mu[axes[0]])
    factor, power = 1.0, kernel.degree
    for j in axes:
        factor, power = factor * power * centers[:, j], max(power - 1, 0)
    return factor * (Z @ centers.T + kernel.coef0) ** power


class Columns:
    """The functions that f is a sum of: a kernel at each centre, the linear terms, then 1.

    A model's own `shift` may be given, since a steep linear term magnifies a mean's last digit.
    """

    def __init__(self, case, centers, shift=None):
        d, standardize = case.X.shape[1], case.arguments["standardize"]
        self.kernel, self.linear = case.arguments["kernel"], case.arguments["linear"]
        mean = np.average(case.X, axis=0, weights=case.weights)
        self.shift = mean * standardize if shift is None else shift
        self.scale = deviation(case.X, case.weights) if standardize else np.ones(d)
        self.centers = (centers - self.shift) / self.scale
        self.gram = kernel_matrix(self.kernel, self.centers, self.centers, ())

    def __call__(self, X, axes):
        Z = (X - self.shift) / self.scale
        affine = np.zeros((len(Z), Z.shape[1] + 1))
        if not axes:
            affine[:, :-1], affine[:, -1] = Z, 1
        elif len(axes) == 1:
            affine[:, axes[0]] = 1
        K = kernel_matrix(self.kernel, Z, self.centers, axes)
        matrix = np.hstack([K, affine if self.linear else affine[:, -1:]])
        return matrix / self.scale[list(axes)].prod()


def coefficients(model, case):
    return np.concatenate([model.alpha, model.w if case.arguments["linear"] else [], [model.b]])


@dataclass(frozen=True)
class Rows:
    """With r = target − matrix·w, a row costs the largest u·r − q·u²/2 over lo ≤ u ≤ hi."""

    matrix: np.ndarray
    target: np.ndarray
    lo: np.ndarray
    hi: np.ndarray
    q: np.ndarray

    def costs(self, residuals, hard_price):
        """Return each row's cost. A row that must hold pays `hard_price` for its violation."""
        curved = self.q > 0
        ends = np.where(residuals > 0, self.hi, self.lo)
        ends = np.where(np.isinf(ends), np.sign(ends) * hard_price, ends)
        free = np.clip(residuals / np.where(curved, self.q, 1), self.lo, self.hi)
        u = np.where(curved, free, ends)
        return u * residuals - self.q * u**2 / 2


def rows_of(case: Case, columns, meshes):
    """Return the rows of the data, and of each rule on its mesh."""
    loss, quantile = case.arguments["loss"], case.arguments["quantile"]
    price = case.arguments["C"] * case.weights
    if loss == "absolute":
        slopes = 2 * (quantile - 1) * price, 2 * quantile * price, 0 * price
    else:
        steepest = price * (np.inf if loss == "squared" else loss.delta)
        slopes = -steepest, steepest, 1 / price
    blocks = [(columns(case.X, ()), case.y, *slopes)]
    for rule, mesh in zip(case.rules, meshes, strict=True):
        claim, zeros = rule.claim, np.zeros(len(mesh))
        size = claim.size(columns.scale) if case.arguments["standardize"] else 1
        nu = np.full(len(mesh), (rule.nu or np.inf) / size)
        sides = claim.sign * claim.left(columns, mesh), claim.sign * claim.bound(mesh)
        blocks.append((*sides, -nu if claim.equal else zeros, nu, zeros))
    return Rows(*map(np.concatenate, zip(*blocks, strict=True)))


def cost_of(model, case, meshes):
    """Return what kblp's function costs, and how much of that may be rounding."""
    columns, w = Columns(case, model.centers), coefficients(model, case)
    rows, alpha = rows_of(case, columns, meshes), model.alpha
    residuals, blur = rows.target - rows.matrix @ w, rounding(rows, w)
    low, costs, high = (rows.costs(residuals + side * blur, 0.0) for side in (-1, 0, 1))
    cost, doubt = costs.sum(), (np.maximum(low, high) - costs).sum()
    if case.arguments["penalty"] == "l1":
        return cost + abs(w[:-1]).sum(), doubt
    doubt += 16 * EPS * abs(alpha) @ abs(columns.gram) @ abs(alpha)
    return cost + (alpha @ columns.gram @ alpha + model.w @ model.w) / 2, doubt


def rounding(rows, w):
    return 16 * EPS * (abs(rows.target) + abs(rows.matrix) @ abs(w))


def best_kernel_cost(case, meshes):
    columns, l2 = Columns(case, case.X), case.arguments["penalty"] == "l2"
    rows = rows_of(case, columns, meshes)
    matrix, n = rows.matrix, len(case.X)
    if l2:
        values, vectors = np.linalg.eigh(columns.gram)
        kept = values > SMALLEST_EIGENVALUE * values.max()
        matrix = np.hstack(
            [matrix[:, :n] @ (vectors[:, kept] / values[kept] ** 0.5), matrix[:, n:]]
        )
    return attainable_cost(replace(rows, matrix=matrix), n, l2, case.y_scale, np.median(case.y))


def best_exported_cost(lp, unit):
    """Minimise a spline fit's export: rows with a squared loss, hard rows, and an l2 penalty."""
    data, size = lp.rows["data"], lp.columns["b"].stop
    matrix = lp.A[:, :size].toarray() * lp.row_units[:, None] / lp.column_units[:size]
    target = lp.row_lower * lp.row_units
    curvature = lp.Q.diagonal() / lp.column_units**2
    known = len(target) - data.stop
    matrix[:, :-1] /= unit  # so that the coefficients have y's unit, and the cost its square
    lo = np.append(np.full(data.stop, -np.inf), np.zeros(known))
    q = np.pad(1 / (curvature[lp.columns["t"]] * unit**2), (0, known))
    rows = Rows(matrix, target, lo, np.full(len(lo), np.inf), q)
    best = attainable_cost(rows, data.stop, True, unit, target[0])
    return best and best / unit**2


def attainable_cost(rows, data_rows, l2, unit, middle):
    """Return the cost of Clarabel's function, recomputed, or None if Clarabel finds none.

    The last coefficient is the intercept, near `middle`. The others are penalised.
    """
    # Bring y, the columns, the rows and the cost to order 1. The penalty is one more block of rows.
    widths = abs(rows.matrix[:data_rows]).max(axis=0, initial=1.0)
    matrix = rows.matrix / widths
    size = abs(matrix).max(axis=1)
    size[:data_rows] = size[size == 0] = 1
    cost_unit, k = unit**2 if l2 else unit, matrix.shape[1] - 1
    target = (rows.target - middle * matrix[:, -1]) / (unit * size)
    gain, ends = unit * size / cost_unit, np.full(k, np.inf if l2 else 1.0)
    scaled = Rows(
        np.vstack([matrix / size[:, None], np.eye(k, k + 1) / widths]),
        np.append(target, np.zeros(k)),
        np.append(rows.lo * gain, -ends),
        np.append(rows.hi * gain, ends),
        np.append(rows.q / (gain * unit * size), np.full(k, float(l2))),
    )
    if (found := minimise(scaled)) is None:
        return None
    w, duals = found
    # Its last violations of hard rows are charged at well over what they saved.
    residuals = scaled.target - scaled.matrix @ w
    return cost_unit * scaled.costs(residuals, 10 * abs(duals).sum()).sum()


def minimise(rows):
    """Return the best coefficients and the rows' duals, from the dual program."""
    m, n = rows.matrix.shape
    unit, capped, floored = sparse.eye_array(m, format="csr"), rows.hi < np.inf, rows.lo > -np.inf
    A = sparse.vstack([sparse.csr_array(rows.matrix.T), unit[capped], -unit[floored]], format="csc")
    sides = np.concatenate([np.zeros(n), rows.hi[capped], -rows.lo[floored]])
    cones = [clarabel.ZeroConeT(n), clarabel.NonnegativeConeT(len(sides) - n)]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    Q = sparse.diags_array(rows.q, format="csc")
    found = clarabel.DefaultSolver(Q, -rows.target, A, sides, cones, settings).solve()
    solved = str(found.status) in ("Solved", "AlmostSolved")
    return (np.array(found.z[:n]), np.array(found.x)) if solved else None
