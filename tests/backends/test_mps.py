import gzip
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from kblp_backends import LinearProgram, MpsWarning, read_solution_file
from tests.backends.outside import read_with_highs, solve_outside
from tests.backends.programs import assert_optimal, inf, program, random_program, tower


def test_every_double_survives(tmp_path):
    rng = np.random.default_rng(0)
    m, n = 25_000, 3  # The last column spans two chunks.

    def doubles(*shape):
        return rng.uniform(1, 2, shape) * 10.0 ** rng.integers(-8, 14, shape)

    lower = -doubles(n)
    A = sparse.csr_array(doubles(m, n))
    lp = LinearProgram(doubles(n), A, doubles(m), np.full(m, inf), lower, lower / 3)
    lp.write_mps(tmp_path / "a.mps")
    read = read_with_highs(tmp_path / "a.mps").getLp()
    assert_array_equal(read.col_cost_, lp.c)
    assert_array_equal(read.a_matrix_.value_, A.tocsc().data)
    assert_array_equal(read.a_matrix_.index_, A.tocsc().indices)
    for bound in ("row_lower", "row_upper", "col_lower", "col_upper"):
        assert_array_equal(getattr(read, f"{bound}_"), getattr(lp, bound))


def test_ranges_keep_their_smaller_end(tmp_path):
    rows = [(-1, 1), (-1e18, 0.1), (0.1, 1e18)]
    program([1], [1, 1, 1], rows, [(0, 1)]).write_mps(tmp_path / "a.mps")
    read = read_with_highs(tmp_path / "a.mps").getLp()
    assert list(zip(read.row_lower_, read.row_upper_, strict=True)) == rows


@pytest.mark.parametrize("solver", ["glpk", "cbc", "highs"])
def test_readers_agree_on_bounds_and_empty_columns(solver, tmp_path):
    columns = [(-inf, -2), (-5, -3), (-inf, inf), (7, 7), (0, inf), (-inf, 4)]
    lp = program([-1, 1, 1, 1, 0, -1], [0, 0, 1, 0, 0, 0], [(-6, 1)], columns)
    solution = read_solution_file(solve_outside(solver, lp, tmp_path), lp)
    assert solution.x.tolist() == [-2, -5, -6, 7, 0, 4]


def test_gzip_holds_the_same_text(tmp_path):
    for name in ("a.mps", "a.mps.gz"):
        random_program(0).write_mps(tmp_path / name)
    text = gzip.decompress((tmp_path / "a.mps.gz").read_bytes())
    assert text == (tmp_path / "a.mps").read_bytes()


@pytest.mark.parametrize("unsafe", ["two words", "x\nENDATA", "$x", "é", "x" * 200, ""])
def test_only_plain_block_names_are_used(unsafe, tmp_path):
    blocks = {"alpha": slice(0, 2), unsafe: slice(2, 3), "b": slice(3, 4)}
    replace(random_program(0, n=5), columns=blocks).write_mps(tmp_path / "a.mps")
    read = read_with_highs(tmp_path / "a.mps").getLp()
    assert read.col_names_ == ["alpha_0", "alpha_1", "C2", "b_0", "C4"]


def test_warns_of_a_cost_that_highs_reads_as_infinite(tmp_path):
    with pytest.warns(MpsWarning, match=r"cost of C0 is 1e\+20"):
        program([1e20], [1], [(1, 2)], [(0, 3)]).write_mps(tmp_path / "a.mps")
    assert read_with_highs(tmp_path / "a.mps").getLp().col_cost_[0] == inf


@pytest.mark.parametrize(
    ("lp", "words"),
    [
        (program([1], [1], [(1, 2)], [(0, 1e20)]), "bound of C0"),
        (program([1], [1], [(-1e30, 2)], [(0, 1)]), "bound of R0"),
        (program([1], [-1e15], [(1, 2)], [(0, 1)]), "refuses"),
        (program([1], [1e-10], [(1, 2)], [(0, inf)]), "empty"),
    ],
)
def test_warns_of_other_misread_values(lp, words, tmp_path):
    with pytest.warns(MpsWarning, match=words):
        lp.write_mps(tmp_path / "a.mps")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [0, 1])
def test_ordinary_values_give_no_warning(rows, tmp_path):
    lp = program([1e19, 1], [1, 1e-300] * rows, [(1, inf)] * rows, [(-inf, inf)] * 2)
    lp.write_mps(tmp_path / "a.mps")
    assert (tmp_path / "a.mps").read_text().endswith("ENDATA\n")


@pytest.mark.parametrize("solver", ["glpk", "cbc", "highs"])
def test_readers_solve_a_kernel_program(solver, tmp_path):
    lp = tower(6, 10, mu=8)  # Its entries run down to underflow.
    assert_optimal(lp, read_solution_file(solve_outside(solver, lp, tmp_path), lp), 1e-4)
