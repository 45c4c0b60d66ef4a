from dataclasses import replace

import numpy as np
import pytest

from kblp_backends import InputError, Status, get_backend, read_solution_file
from tests.backends.outside import SOLVERS, solve_outside
from tests.backends.programs import (
    INFEASIBLE,
    UNBOUNDED,
    assert_optimal,
    inf,
    program,
    random_program,
)

WITH_DUALS = [solver for solver in SOLVERS if solver not in ("cbc short", "scip")]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("seed", "name"), [(0, "a.mps"), (1, "a.mps"), (2, "a.mps.gz")])
def test_round_trip(solver, seed, name, tmp_path):
    lp = random_program(seed, n=18 + 30 * seed)
    solution = read_solution_file(solve_outside(solver, lp, tmp_path, name), lp)
    assert lp.c @ solution.x == pytest.approx(lp.c @ get_backend("highs").solve(lp).x, rel=1e-6)
    if solver in WITH_DUALS:
        assert_optimal(lp, solution, 1e-5)
    else:
        assert solution.duals is None


def test_cbc_leaves_out_zeros(tmp_path):
    lp = program(np.arange(60, 0, -1), np.ones(60), [(2, inf)], [(0, inf)] * 60)
    path = solve_outside("cbc short", lp, tmp_path)
    assert len(path.read_text().splitlines()) == 2
    assert read_solution_file(path, lp).x.tolist() == [0] * 59 + [2]


@pytest.mark.parametrize("solver", ["glpk", "cbc", "highs", "scip"])
@pytest.mark.parametrize(
    ("lp", "status"), [(INFEASIBLE, Status.INFEASIBLE), (UNBOUNDED, Status.UNBOUNDED)]
)
def test_status_is_the_files(solver, lp, status, tmp_path):
    solution = read_solution_file(solve_outside(solver, lp, tmp_path), lp)
    assert (solution.status, solution.x) == (status, None)
    assert solution.message


@pytest.mark.parametrize("solver", SOLVERS)
def test_another_programs_solution_is_refused(solver, tmp_path):
    lp = random_program(0)
    path = solve_outside(solver, lp, tmp_path)
    others = [random_program(0, n=17), random_program(0, n=19), replace(lp, c=2 * lp.c)]
    if not solver.startswith("glpk"):
        others.append(replace(lp, columns={"beta": slice(0, 3)}))
    if solver in WITH_DUALS:
        others.append(replace(random_program(0, m=20), c=lp.c))
    for other in others:
        with pytest.raises(InputError, match="not a solution of this linear program"):
            read_solution_file(path, other)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_cut_file_is_refused(solver, tmp_path):
    lp = random_program(0)
    path = solve_outside(solver, lp, tmp_path)
    whole = path.read_text()
    # HiGHS ends with a basis, which is not read.
    needed = whole.index("# Basis") - 2 if solver == "highs" else len(whole) - 1
    line_ends = [i + 1 for i in range(needed - 1) if whole[i] == "\n"]
    for end in [*range(0, needed, 23), *line_ends]:
        path.write_text(whole[:end])
        with pytest.raises(InputError, match=path.name):
            read_solution_file(path, lp)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("damage", ["nan", "x", ""])
def test_a_damaged_number_is_refused(solver, damage, tmp_path):
    lp = program([2], [[1]], [(-5, inf)], [(1.25, 9)])
    path = solve_outside(solver.replace(" interior", ""), lp, tmp_path)
    path.write_text(path.read_text().replace("1.25", damage))
    with pytest.raises(InputError):
        read_solution_file(path, lp)


@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n", b"\xff\xfe\x00", b"c Problem:\n"])
def test_other_files_are_refused(content, tmp_path):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(InputError, match="other"):
        read_solution_file(tmp_path / "other", UNBOUNDED)


@pytest.mark.parametrize("solver", WITH_DUALS)
def test_rows_and_columns_of_the_users_own_are_left_out(solver, tmp_path):
    lp = program([1, 2], [[1, 1], [1, 0]], [(3, inf), (-inf, inf)], [(0, 9)] * 2)
    # The user caps the first variable at 1, plus up to 0.5 more at a price.
    rows = [(3, inf), (-inf, inf), (-inf, 1)]
    theirs = program([1, 2, 0.5], [1, 1, 0, 1, 0, 0, 1, 0, -1], rows, [(0, 9), (0, 9), (0, 0.5)])
    path = solve_outside(solver, theirs, tmp_path)
    solution = read_solution_file(path, lp, extended=True)
    assert solution.x == pytest.approx([1.5, 1.5], abs=1e-6)
    assert solution.duals == pytest.approx([2, 0], abs=1e-6)
    with pytest.raises(InputError, match="3 columns where the program has 2"):
        read_solution_file(path, lp)
    with pytest.raises(InputError, match="3 columns where the program has 18"):
        read_solution_file(path, random_program(0), extended=True)


@pytest.mark.parametrize("solver", ["cbc", "highs"])
def test_named_additions_may_come_first(solver, tmp_path):
    lp = program([1], [1], [(3, inf)], [(0, 9)], rows={"a": slice(1)}, columns={"x": slice(1)})
    names = {"rows": {"a": slice(1, 2)}, "columns": {"x": slice(1, 2)}}
    theirs = program([1, 1], [1, 0, 0, 1], [(5, inf), (3, inf)], [(0, 9)] * 2, **names)
    assert read_solution_file(solve_outside(solver, theirs, tmp_path), lp, extended=True).x == [3]


@pytest.mark.parametrize("solver", ["cbc short", "scip"])
def test_an_extended_answer_may_leave_out_zeros(solver, tmp_path):
    lp = program([1, 2], [1, 1], [(3, inf)], [(0, 9)] * 2)
    path = solve_outside(solver, lp.with_columns(-1.0, upper=5), tmp_path)
    assert read_solution_file(path, lp, extended=True).x == pytest.approx([3, 0])


PAIR = program([1, 2], [3, 1], [(1, inf)], [(0, inf)] * 2, columns={"a": slice(0, 2)})


@pytest.mark.parametrize(
    "text",
    [
        # As Gurobi 14 writes it.
        "# Solution for model kblp\n# Objective value = 3.3333333333333331e-01\n"
        "a_0 3.3333333333333331e-01\na_1 0\n",
        "=obj= 0.333333333333\na_0 0.333333333333\n",
        "\ufeff\r\na_1\t0\r\n\r\n  a_0   0.333333333333",
    ],
)
def test_a_name_and_a_value_on_each_line(text, tmp_path):
    (tmp_path / "a.sol").write_bytes(text.encode())
    assert read_solution_file(tmp_path / "a.sol", PAIR).x == pytest.approx([1 / 3, 0])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a_0 1\na_0 2\n", "'a_0' twice"),
        ("a_0 1\nb_0 2\n", "no column 'b_0'"),
        ("a_0 0,5\n", "0,5"),
        ("a_0 1 2\n", "a name and a value"),
        ("# Objective value = 7\na_0 1\n", "states an objective of 7"),
    ],
)
def test_a_bad_plain_file_is_refused(text, words, tmp_path):
    (tmp_path / "a.sol").write_text(text)
    with pytest.raises(InputError, match=words):
        read_solution_file(tmp_path / "a.sol", PAIR)
