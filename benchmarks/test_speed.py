"""The speed benchmarks. `make bench` runs them, and `benchmarks.report` writes up the results."""

import pytest

from benchmarks.report import SIZES, SOLVERS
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
NEEDED_FOR_TARGETS = {
    ("tower", 2500, "literal"),
    ("tower", 2500, "tuned HiGHS"),
    ("cap", 10_000, "tuned HiGHS"),
}
smallest = pytest.mark.smallest
gave_up = set()


@pytest.mark.parametrize("size", [pytest.param(SIZES[0], marks=smallest), *SIZES[1:]])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("workload", OBJECTIVES)
def test_mesh_size(measure, pytestconfig, workload, solver, size):
    if solver in ("glpk", "cbc"):
        require(solver)
    if (workload, solver) in gave_up:
        pytest.skip("it timed out on a smaller mesh")
    needed = solver == "interior" or (workload, size, solver) in NEEDED_FOR_TARGETS
    finished = measure(
        f"{workload} {size} {solver}",
        *("on_mesh", workload, size, solver),
        objective=OBJECTIVES[workload][size],
        limit=max(pytestconfig.getoption("--limit"), 300 * needed),
        rounds=3 if solver == "interior" and size <= 10_000 else 1,
    )
    if not finished:
        gave_up.add((workload, solver))


@pytest.mark.parametrize(
    ("workload", "size"), [("cap", 10**6), ("tower", 99_856), ("tower", 10**6)]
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


@pytest.mark.parametrize("size", [pytest.param(99_856, marks=smallest), 10**6])
def test_sweep(measure, size):
    assert measure(f"sweep {size}", "mesh_sweep", size, objective=1, rounds=2)


@pytest.mark.parametrize(
    ("label", "baseline", "objective"), [("sweep wide", True, 1), ("wide", False, 1556.81761)]
)
def test_wide(measure, label, baseline, objective):
    assert measure(label, "wide", baseline, objective=objective)


@pytest.mark.parametrize(
    ("workload", "objective"), [("sweep", 1), ("cap", 1276.00418), ("tower", 279969.545)]
)
def test_scattered(measure, workload, objective):
    assert measure(f"{workload} scattered", "scattered", workload, objective=objective)


def test_two_fits_at_once(measure):
    arguments = "tower", 2500, "interior"
    assert measure("two at once", "on_mesh", *arguments, objective=326500.383, rounds=3, copies=2)


@smallest
@pytest.mark.parametrize("solver", ["interior", "literal"])
def test_lymph_nodes(measure, data_file, solver):
    path = data_file("wpbc.data")
    assert measure(f"lymph {solver}", "lymph_nodes", path, solver, objective=3257.85777, rounds=20)


def test_wind(measure, data_file):
    assert measure("wind", "wind", data_file("wind.csv"), objective=37457.294)


@pytest.mark.parametrize(("case", "objective"), [("cap", 954.0325), ("3-D", 214.2550)])
def test_solve_and_prove(measure, case, objective):
    assert measure(f"proved {case}", "proved", case, objective=objective)


@pytest.mark.parametrize("size", [pytest.param(100, marks=smallest), 10_000])
@pytest.mark.parametrize("step", ["to_lp", "write_mps"])
def test_export(measure, step, size):
    entries = (2 * 400 + size) * (400 + 1 + 1) + 4 * 400  # kernel rows with b and a slack; ±α ≤ a
    assert measure(f"{step} {size}", "export", step, size, objective=entries)
