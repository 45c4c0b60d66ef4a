"""What is timed. Each job prepares its arrays, and returns the call to time.

That call goes from arrays to a checked answer, and returns the objective and any details.
"""

import math
import tempfile
from pathlib import Path

import highspy
import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.stats import gaussian_kde
from threadpoolctl import threadpool_limits

import kblp
from benchmarks import peers
from benchmarks.campaign import mps
from benchmarks.peers import DATA, HEIGHTS
from tests.cases import BOX, cap, poisson_solution, poissons_equation, tower, wave


def mesh_problem(workload, size, as_array=False, C=10):
    """Return a function that builds cap or tower on a square grid of `size` points."""
    mesh = kblp.Grid(BOX, math.isqrt(size))
    mesh = mesh.points() if as_array else mesh
    if workload == "cap":
        known = {"lower": cap, "nu": 1e3}
    else:
        known = {"lower": tower, "upper": tower, "nu": 1e3 * 2500 / size}
    knowledge = kblp.Knowledge(mesh=mesh, **known)
    return lambda: kblp.Problem(DATA, HEIGHTS, kernel=kblp.Gaussian(1), C=C, knowledge=knowledge)


def details(model):
    report = model.report
    assert report.status == "optimal"
    return {
        "objective": model.objective,
        "gap": model.gap,
        "phases": dict(report.seconds),
        "rounds": report.rounds,
        "centres": len(model.alpha),
    }


def on_mesh(workload, size, solver, as_array=False):
    build = mesh_problem(workload, size, as_array)
    if solver == "tuned HiGHS":
        return lambda: tuned_highs(workload, size)
    if solver == "literal":
        return lambda: literal(build())
    if solver == "quantreg":
        return peers.quantreg(kblp.Grid(BOX, math.isqrt(size)).points(), 1e3 * 2500 / size)
    return lambda: details(build().solve("auto" if solver == "interior" else solver))


def compared(workload, size, solver, limit):
    """One row of `kblp.compare`, which times the solve itself."""
    problem = mesh_problem(workload.removeprefix("squared "), size)()
    problem = problem.replace(loss="squared") if workload.startswith("squared") else problem

    def run():
        (row,) = kblp.compare(problem, solver, time_limit=limit, progress=False).itertuples()
        assert row.status in ("optimal", "time limit"), row
        timed_out = row.status == "time limit"
        return {"objective": row.objective, "seconds": row.seconds, "timed_out": timed_out}

    return run


def through_files(mu, solver):
    """Export the dual of the tower at 2,500 points, solve it outside, and read the answer."""
    problem = mesh_problem("tower", 2500)().replace(kernel=kblp.Gaussian(mu))

    def run():
        with tempfile.TemporaryDirectory() as folder:
            program, answer = Path(folder, "tower.mps"), Path(folder, "tower.sol")
            problem.to_lp("dual").write_mps(program)
            getattr(mps, solver)(program, answer, "dual", tiny=False)
            return details(problem.read_solution(answer)) | {"bytes": program.stat().st_size}

    return run


def edited(solver):
    """Solve cap at 2,500 points with a row of the user's own, which holds f at 5 in the middle."""
    problem = mesh_problem("cap", 2500)()

    def edit(lp):
        return lp.with_rows(lp.f_rows([[0, 0]]), 5, 5)

    if solver == "rule":
        anchor = kblp.Knowledge(lower=5, upper=5, mesh=[[0, 0]])
        known = kblp.Knowledge(lower=cap, mesh=kblp.Grid(BOX, 50), nu=1e3)
        return lambda: details(problem.replace(knowledge=[known, anchor]).solve())
    return lambda: details(problem.solve(solver, edit=edit))


def again(solver, C, warm):
    """Solve the tower at 2,500 points with another C, from nothing or from the model at C = 10."""
    start = mesh_problem("tower", 2500)().solve(solver) if warm else None
    build = mesh_problem("tower", 2500, C=C)
    return lambda: details(build().solve(solver, start=start))


def literal(problem):
    """Equation 10, handed to linprog with its defaults."""
    return {"objective": linprog(**problem.to_lp().to_linprog()).fun}


def tuned_highs(workload, size):
    """The fastest general solver found: IPX on the dual, with presolve and crossover off."""
    mesh = kblp.Grid(BOX, math.isqrt(size)).points()
    nu = 1e3 if workload == "cap" else 1e3 * 2500 / size
    rows = np.vstack([DATA, mesh])
    target = np.concatenate([HEIGHTS, cap(mesh) if workload == "cap" else tower(mesh)])
    upper = np.concatenate([np.full(len(DATA), 10.0), np.full(size, nu)])
    lower = np.where((np.arange(len(rows)) < len(DATA)) | (workload == "tower"), -upper, 0.0)
    matrix = np.column_stack([kblp.Gaussian(1)(rows, DATA), np.ones(len(rows))])
    matrix = sparse.csr_array(np.where(matrix > 1e-9, matrix, 0.0))  # HiGHS would drop the rest
    limit = np.append(np.ones(len(DATA)), 0.0)
    highs = highspy.Highs()
    highs.silent()
    for option, value in (("solver", "ipx"), ("presolve", "off"), ("run_crossover", "off")):
        assert highs.setOptionValue(option, value) == highspy.HighsStatus.kOk
    highs.passModel(
        *(len(rows), len(limit), matrix.nnz, 1, 1, 0.0, -target, lower, upper, -limit, limit),
        *(matrix.indptr, matrix.indices, matrix.data, np.zeros(len(rows), dtype=np.int32)),
    )
    highs.run()
    return {"objective": -highs.getInfo().objective_function_value}


def squared_cap(penalty, solver="kblp"):
    if solver != "kblp":
        return peers.squared_cap(penalty, solver)
    knowledge = kblp.Knowledge(lower=cap, mesh=kblp.Grid(BOX, 100), nu=1e3)
    options = {"kernel": kblp.Gaussian(1), "C": 10, "loss": "squared", "penalty": penalty}
    return lambda: details(kblp.Problem(DATA, HEIGHTS, knowledge=knowledge, **options).solve())


def ridge(solver):
    """Kernel ridge regression on 2,000 rows. KernelRidge has no intercept, so its fit differs."""
    from sklearn.kernel_ridge import KernelRidge  # it would add to every other job's memory

    X, y = noisy_rows(2000)

    def peer():
        alpha = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.25).fit(X, y).dual_coef_
        return {"objective": alpha @ y / 2}

    options = {"kernel": kblp.Gaussian(0.25), "C": 10, "loss": "squared", "penalty": "l2"}
    return peer if solver != "kblp" else lambda: details(kblp.Problem(X, y, **options).solve())


def sweep(points, centers, mu, root=False):
    """Evaluate the whole kernel once on one thread: a product and an exp per 256 rows."""
    left = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points))])
    right = np.vstack([2 * centers.T, -np.ones(len(centers)), -(centers**2).sum(axis=1)])
    right *= mu**2 if root else mu

    def run():
        with threadpool_limits(1):
            for start in range(0, len(left), 256):
                block = left[start : start + 256] @ right
                if root:
                    block = -np.sqrt(np.abs(block, out=block), out=block)
                np.exp(block, out=block)
        kernel = kblp.Laplacian(mu) if root else kblp.Gaussian(mu)
        return {"objective": block[-1].sum() / kernel(points[-1:], centers).sum()}

    return run


def mesh_sweep(size):
    return sweep(kblp.Grid(BOX, math.isqrt(size)).points(), DATA, 1.0)


def noisy_rows(count):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (count, 4))
    y = np.sin(X[:, 0] * X[:, 1]) + np.tanh(X[:, 2]) + 0.3 * X[:, 3] ** 2
    return X, y + 0.1 * rng.normal(size=len(X))


def wide(baseline=False):
    X, y = noisy_rows(10_000)
    if baseline:
        return sweep(X, X, 0.25)
    return lambda: details(kblp.Problem(X, y, kernel=kblp.Gaussian(0.25)).solve())


def scattered(workload, features=4, size=1_000_000):
    """Random mesh points, with the Laplacian kernel in four features or the Gaussian in three."""
    rng = np.random.default_rng(0)
    X, mesh = rng.uniform(-2, 2, (400, features)), rng.uniform(-2, 2, (size, features))
    kernel = kblp.Laplacian(0.5) if features == 4 else kblp.Gaussian(1)
    if workload == "sweep":
        return sweep(mesh, X, kernel.mu, root=features == 4)

    def dome(P):
        return 4 - (P**2).sum(axis=1)

    def steps(P):
        return np.floor(np.maximum(dome(P), 0))

    if workload == "cap":
        knowledge = kblp.Knowledge(lower=dome, mesh=mesh, nu=1e3)
    else:
        knowledge = kblp.Knowledge(lower=steps, upper=steps, mesh=mesh, nu=1e3 * 2500 / size)
    y = np.minimum(steps(X), 2)
    return lambda: details(kblp.Problem(X, y, kernel=kernel, C=10, knowledge=knowledge).solve())


def scattered_tower(size):
    """The tower, with its 400 rows and its mesh both drawn at random."""
    rng = np.random.default_rng(0)
    X, mesh = rng.uniform(-4, 4, (400, 2)), rng.uniform(-4, 4, (size, 2))
    knowledge = kblp.Knowledge(lower=tower, upper=tower, mesh=mesh, nu=1e3 * 2500 / size)
    options = {"kernel": kblp.Gaussian(1), "C": 10, "knowledge": knowledge}
    return lambda: details(kblp.Problem(X, np.minimum(tower(X), 2), **options).solve())


def growth(what, size):
    """A fit that has `size` rows, features, rules or mesh points, and few of the others."""
    if what == "mesh points":
        return poisson(size)
    X, y = wave(size if what == "rows" else 200, size if what == "features" else 2)
    rules = ["f >= 0"]
    if what == "features":
        estimator = kblp.KnowledgeRegressor(rules)
        return lambda: details(estimator.fit(X, y).model_)
    if what == "rules":
        centres = np.random.default_rng(1).uniform(0.05, 0.95, (size, 2))
        rules = [f"(x1 - {a:.3f})^2 + (x2 - {b:.3f})^2 <= 0.03^2 => f >= 0" for a, b in centres]
    options = {"kernel": kblp.Gaussian(5), "C": 10, "knowledge": rules}
    return lambda: details(kblp.Problem(X, y, **options).solve())


def poisson(size):
    """Poisson's equation on `size` mesh points. The fit must match its known solution."""
    points = kblp.Grid([(0, 1), (0, 1)], 41).points()

    def run():
        model = poissons_equation(math.isqrt(size), loss="squared", penalty="l2").solve()
        assert np.abs(model.predict(points) - poisson_solution(points)).max() < 1e-5
        return details(model)

    return run


def lymph_nodes(path, solver):
    """One fit of the paper's third experiment."""
    table = np.genfromtxt(path, delimiter=",", usecols=(33, 34))
    table = np.random.default_rng(0).permutation(table[~np.isnan(table).any(axis=1)])
    past, present, kernel = table[:39], table[39:], kblp.Gaussian(2**-7)
    earlier, density = kblp.Problem(*past.T, kernel=kernel, C=8).solve(), gaussian_kde(past[:, 0])
    knowledge = kblp.Knowledge(
        lower=lambda P: earlier.predict(P) - 0.01,
        where=lambda P: 0.1 - density(P.T),
        mesh=kblp.Grid([(1, 5)], 400),
        nu=1e6,
    )

    def build():
        return kblp.Problem(*present.T, kernel=kernel, C=8, knowledge=knowledge)

    return lambda: literal(build()) if solver == "literal" else details(build().solve())


def wind(path, baseline=False):
    table = np.genfromtxt(path, delimiter=",", skip_header=1, usecols=(1, 3, 4, 6))
    if baseline:
        X = (table[:, :3] - table[:, :3].mean(axis=0)) / table[:, :3].std(axis=0)
        return sweep(X, X, 0.25)
    options = {"kernel": kblp.Gaussian(0.25), "C": 0.1, "standardize": True}
    bounds = kblp.rule(f"0 <= f <= {table[:, 3].max()}")
    return lambda: details(
        kblp.Problem(table[:, :3], table[:, 3], knowledge=bounds, **options).solve()
    )


def proved(case):
    """Solve with no mesh, and prove the rules."""
    X, y, C, mu, rules, tol = DATA, HEIGHTS, 10, 1.0, ["f >= 4 - x1^2 - x2^2"], 1e-5
    if case == "3-D":
        rng = np.random.default_rng(0)
        X = rng.uniform(0, 1, (150, 3))
        y = 1 / (1 + np.exp(-8 * (X[:, 0] + X[:, 1] * X[:, 2] - 0.8))) + 0.1 * rng.normal(size=150)
        rules, tol = ["0 <= f <= 1", "increasing(x1)", "increasing(x2)", "increasing(x3)"], 1e-5

    def run():
        model = kblp.Problem(X, y, kernel=kblp.Gaussian(mu), C=C, knowledge=rules).solve()
        assert [verdict.status for verdict in model.verify(tol)] == ["proved"] * len(rules)
        return details(model)

    return run


def export(step, size):
    """Build cap's LP, or write it. The figure returned is the count of entries."""
    problem = mesh_problem("cap", size)()
    if step == "to_lp":
        return lambda: {"objective": problem.to_lp().A.nnz}
    lp = problem.to_lp()

    def run():
        with tempfile.TemporaryDirectory() as folder:
            lp.write_mps(path := Path(folder) / "cap.mps")
            return {"objective": lp.A.nnz, "bytes": path.stat().st_size}

    return run
