"""The speed benchmarks. `make bench` runs them, and `benchmarks.report` writes up the results."""

import math
import shutil
import subprocess
from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from benchmarks.report import (
    BACKENDS,
    BASELINES,
    COMPARED_SECONDS,
    GROWTH,
    SIZES,
    THROUGH_FILES,
    USUAL,
)
from tests.cases import grid
from tests.solvers import require

# Where a baseline finishes, it gives these objectives too. The rest, here and below, are kblp's
# own, certified by their gaps. Grids, arrays and every back end that gets there must agree on them.
OBJECTIVES = {
    "cap": {
        100: 859.072791,
        2500: 953.845359,
        10_000: 953.890130,
        99_856: 954.023541,
        10**6: 954.031071,
    },
    "tower": {
        100: 1705.51158,
        2500: 326500.383,
        10_000: 346618.01,
        99_856: 344853.491,
        10**6: 343503.842,
    },
}
smallest, headline, long = pytest.mark.smallest, pytest.mark.headline, pytest.mark.long
gave_up = set()


def mesh_cases():
    for workload, solver, size in product(OBJECTIVES, ["interior", *BASELINES], [100, *SIZES]):
        marks = [smallest] * (size == 100) + [long] * (size not in USUAL[workload].get(solver, []))
        marks += [headline] * (size == 10_000 and solver in ("interior", "tuned HiGHS"))
        if (workload, solver) != ("cap", "quantreg"):
            yield pytest.param(workload, solver, size, marks=marks)


def has_quantreg():
    command = ["Rscript", "-e", "stopifnot(nzchar(system.file(package = 'quantreg')))"]
    return shutil.which("Rscript") and not subprocess.run(command, check=False).returncode


@pytest.mark.parametrize(("workload", "solver", "size"), [*mesh_cases()])
def test_mesh_size(measure, workload, solver, size):
    if solver == "quantreg" and not has_quantreg():
        pytest.skip("R's quantreg is not installed")
    if (workload, solver) in gave_up:
        pytest.skip("it timed out on a smaller mesh")
    finished = measure(
        f"{workload} {size} {solver}",
        *("on_mesh", workload, size, solver),
        objective=OBJECTIVES[workload][size],
        rounds=3 if solver == "interior" and size <= 10_000 else 1,
    )
    if not finished:
        gave_up.add((workload, solver))


@pytest.mark.parametrize("size", [pytest.param(100, marks=[smallest, long]), *SIZES])
@pytest.mark.parametrize("solver", BACKENDS)
@pytest.mark.parametrize("workload", OBJECTIVES)
def test_every_back_end(measure, workload, solver, size):
    require(solver)
    if (workload, solver, "compared") in gave_up:
        pytest.skip("it timed out on a smaller mesh")
    label, arguments = f"compared {workload} {size} {solver}", (workload, size, solver)
    limits = {"objective": OBJECTIVES[workload][size], "limit": COMPARED_SECONDS}
    if not measure(label, "compared", *arguments, COMPARED_SECONDS, **limits):
        gave_up.add((workload, solver, "compared"))


@pytest.mark.parametrize("solver", ["highs", "clarabel"])
def test_a_large_quadratic_program(measure, solver):
    require(solver)
    arguments = "squared cap", 10_000, solver, 60
    measure(f"squared {solver}", "compared", *arguments, objective=369.508910, limit=60)


@pytest.mark.parametrize("solver", ["highs", "scipy", "glpk", "cbc"])
def test_phases(measure, solver):
    require(solver)
    arguments = "cap", 2500, solver
    assert measure(f"cap 2500 {solver}", "on_mesh", *arguments, objective=OBJECTIVES["cap"][2500])


@pytest.mark.parametrize(("mu", "solver"), THROUGH_FILES)
def test_through_files(measure, mu, solver):
    require(solver)
    objective = {1: OBJECTIVES["tower"][2500], 4: 283216.739}[mu]
    assert measure(f"files {mu} {solver}", "through_files", mu, solver, objective=objective)


@pytest.mark.parametrize("solver", ["rule", "auto"])
def test_an_edit(measure, solver):
    assert measure(f"edited {solver}", "edited", solver, objective=995.207287)


@pytest.mark.parametrize(
    ("workload", "size"),
    [
        pytest.param("cap", 10**6, marks=headline),
        pytest.param("tower", 99_856, marks=headline),
        ("tower", 10**6),
    ],
)
def test_mesh_as_an_array(measure, workload, size):
    arguments = workload, size, "interior", True
    assert measure(
        f"{workload} {size} array", "on_mesh", *arguments, objective=OBJECTIVES[workload][size]
    )


def test_ten_million_points(measure):
    assert measure(
        "cap 10004569 interior", "on_mesh", "cap", 3163**2, "interior", objective=954.032493
    )


@headline
@pytest.mark.parametrize("size", [pytest.param(99_856, marks=smallest), 10**6])
def test_sweep(measure, size):
    assert measure(f"sweep {size}", "mesh_sweep", size, objective=1, rounds=2)


@headline
@pytest.mark.parametrize(
    ("label", "baseline", "objective"), [("sweep wide", True, 1), ("wide", False, 1556.81761)]
)
def test_wide(measure, label, baseline, objective):
    assert measure(label, "wide", baseline, objective=objective)


@pytest.mark.parametrize(
    ("workload", "features", "objective"),
    [
        pytest.param("sweep", 3, 1, marks=headline),
        pytest.param("cap", 3, 1595.71441, marks=headline),
        pytest.param("sweep", 4, 1, marks=headline),
        pytest.param("cap", 4, 1276.00418, marks=headline),
        pytest.param("tower", 4, 279969.545, marks=long),
    ],
)
def test_scattered(measure, workload, features, objective):
    label = f"{workload} scattered {features}"
    assert measure(label, "scattered", workload, features, objective=objective)


@headline
def test_scattered_tower(measure):
    assert measure("scattered tower", "scattered_tower", 100_000, objective=364605.464, rounds=3)


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(("C", "objective"), [(11, 326607.480), (100, 336121.358)])
@pytest.mark.parametrize("solver", ["interior", "highs"])
def test_solving_again(measure, solver, C, objective, warm):
    label, rounds = f"again {solver} {C} {warm}", 7 if solver == "interior" else 1
    assert measure(label, "again", solver, C, warm, objective=objective, rounds=rounds)


@pytest.mark.parametrize("larger", [pytest.param(False, marks=smallest), True])
@pytest.mark.parametrize("what", GROWTH)
def test_growth(measure, what, larger):
    # Under a margin the objective depends on the points found. Poisson's depends on which centres
    # the processor's rounding leaves out, so its job also checks the error.
    objectives, rel = {
        "rows": ((1250.2958, 12179.597), 1e-6),
        "features": ((117.17265, 201.087), 1e-3),
        "rules": ((342.89870, 525.24474), 1e-6),
        "mesh points": ((6.89, 6.76), 1e-2),
    }[what]
    size, objective = GROWTH[what][larger], objectives[larger]
    label = f"growth {what} {size}"
    assert measure(label, "growth", what, size, objective=objective, rel=rel, rounds=3)


@pytest.mark.parametrize(
    ("penalty", "solver"),
    [
        *[("l1", "kblp"), ("l1", "piqp"), ("l2", "kblp"), ("l2", "daqp"), ("l2", "piqp")],
        pytest.param("l1", "daqp", marks=long),
        pytest.param("l1", "clarabel", marks=long),
        pytest.param("l2", "clarabel", marks=long),
    ],
)
def test_squared_loss(measure, penalty, solver):
    if solver != "kblp":
        pytest.importorskip(solver)
    objective, rounds = {"l1": 369.508910, "l2": 340.685492}[penalty], 5 if solver == "kblp" else 1
    label = f"squared {penalty} {solver}"
    measure(label, "squared_cap", penalty, solver, objective=objective, rounds=rounds)


@headline
@pytest.mark.parametrize(
    ("solver", "objective"), [("kblp", 272.107194), ("KernelRidge", 281.239006)]
)
def test_ridge(measure, solver, objective):
    assert measure(f"ridge {solver}", "ridge", solver, objective=objective, rounds=5)


def test_two_fits_at_once(measure):
    arguments = "tower", 2500, "interior"
    assert measure("two at once", "on_mesh", *arguments, objective=326500.383, rounds=3, copies=2)


@smallest
@pytest.mark.parametrize("solver", ["interior", "literal"])
def test_lymph_nodes(measure, data_file, solver):
    path = data_file("wpbc.data")
    assert measure(f"lymph {solver}", "lymph_nodes", path, solver, objective=3257.85777, rounds=20)


@pytest.mark.parametrize(
    ("label", "baseline", "objective"), [("sweep wind", True, 1), ("wind", False, 37457.294)]
)
def test_wind(measure, data_file, label, baseline, objective):
    assert measure(label, "wind", data_file("wind.csv"), baseline, objective=objective)


@pytest.mark.parametrize(("case", "objective"), [("cap", 954.0325), ("3-D", 214.2550)])
def test_solve_and_prove(measure, case, objective):
    assert measure(f"proved {case}", "proved", case, objective=objective)


@pytest.mark.parametrize("size", [pytest.param(100, marks=[smallest, long]), 10_000])
@pytest.mark.parametrize("step", ["to_lp", "write_mps"])
def test_export(measure, step, size):
    # Kernel values that are kept, then b and a slack in each row, then ±α ≤ a.
    points = np.vstack([grid(20), grid(20), grid(math.isqrt(size))])
    prices = np.repeat([10, 1e3], [800, size])
    least = np.minimum(1e-9 / (400 + size) / prices, np.finfo(float).eps)
    kept = np.exp(-cdist(points, grid(20), "sqeuclidean")) >= least[:, None]
    entries = kept.sum() + 2 * len(points) + 4 * 400
    assert measure(f"{step} {size}", "export", step, size, objective=entries)
