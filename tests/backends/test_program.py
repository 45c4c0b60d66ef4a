from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from kblp_backends import InputError, get_backend
from tests.backends.programs import INFEASIBLE, inf, program, random_program


@pytest.mark.parametrize("seed", range(10))
def test_other_forms_have_the_same_optimum(seed):
    lp = random_program(seed)
    best = lp.c @ get_backend("highs").solve(lp).x
    assert linprog(**lp.to_linprog()).fun == pytest.approx(best)

    form = lp.to_equality_form()
    result = linprog(form.c, A_eq=form.A, b_eq=form.b)
    x = form.recover(result.x)
    assert [result.fun + form.offset, lp.c @ x] == pytest.approx([best, best])
    assert np.clip(x, lp.col_lower, lp.col_upper) == pytest.approx(x)
    assert np.clip(lp.A @ x, lp.row_lower, lp.row_upper) == pytest.approx(lp.A @ x)


def test_equality_form_of_an_equality_form_is_itself():
    form = program([1, 2], [[3, 4]], [(5, 5)], [(0, inf)] * 2).to_equality_form()
    assert (form.c.tolist(), form.A.toarray().tolist()) == ([1, 2], [[3, 4]])
    assert (form.b.tolist(), form.offset) == ([5], 0)


def test_repeated_entries_are_summed_in_a_copy():
    A = sparse.csr_array(([1.0, 2.0], [0, 0], [0, 2, 2]), shape=(2, 2))
    assert replace(INFEASIBLE, A=A).A.data.tolist() == [3]
    assert A.data.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"c": [1]}, r"c has shape \(1,\)"),
        ({"c": [1, np.nan]}, r"c\[1\] is NaN"),
        ({"c": [1, inf]}, r"c\[1\] is infinite"),
        ({"c": ["a", "b"]}, "c must hold numbers"),
        ({"A": np.eye(2)}, "sparse"),
        ({"A": sparse.csr_array([[0, 0], [np.nan, 1]])}, r"A\[1, 0\] is nan"),
        ({"A": sparse.coo_array((2**31, 2))}, "at most 2,147,483,647"),
        ({"A": sparse.csr_array((2, 0))}, "no columns"),
        ({"row_upper": [1, 1]}, r"row_lower\[0\] = 2"),
        ({"col_lower": [0, inf]}, r"col_lower\[1\] = inf"),
        ({"rows": {"data": slice(0, 3)}}, "within 0:2"),
    ],
)
def test_bad_programs_are_refused(change, words):
    with pytest.raises(InputError, match=words):
        replace(INFEASIBLE, **change)


def test_rows_and_columns_are_added_after_the_others():
    lp = program([1, 2], [[1, 1]], [(3, inf)], [(0, 9)] * 2, Q=sparse.eye_array(2))
    wider = lp.with_columns([5, 6], lower=[-1, 0], upper=4, name="mine")
    larger = wider.with_rows([1, 0, 7, 0], upper=1).with_rows(sparse.eye_array(2, 4), [0, 1], 8)
    assert larger.A.toarray().tolist() == [[1, 1, 0, 0], [1, 0, 7, 0], [1, 0, 0, 0], [0, 1, 0, 0]]
    assert (larger.row_lower.tolist(), larger.row_upper.tolist()) == (
        [3, -inf, 0, 1],
        [inf, 1, 8, 8],
    )
    assert (larger.col_lower.tolist(), larger.col_upper.tolist()) == ([0, 0, -1, 0], [9, 9, 4, 4])
    assert larger.objective([1, 1, 1, 1]) == 1 + 2 + 5 + 6 + 1
    assert larger.rows == {"added": slice(1, 2), "added2": slice(2, 4)}
    assert (larger.columns, lp.A.shape) == ({"mine": slice(2, 4)}, (1, 2))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda lp: lp.with_rows(np.ones((1, 3))), "A has 3 columns, but the program has 2"),
        (lambda lp: lp.with_rows("f >= 0"), "A must be a matrix"),
        (lambda lp: lp.with_rows([1, np.nan]), "finite"),
        (lambda lp: lp.with_rows([1, 1], lower=[1, 2]), "lower has shape"),
        (lambda lp: lp.with_rows([1, 1], lower=2, upper=1), "No number lies between"),
        (lambda lp: lp.with_rows([1, 1], name="a").with_rows([1, 1], name="a"), "name must"),
        (lambda lp: lp.with_columns(np.ones((2, 2))), "c has shape"),
        (lambda lp: lp.with_columns(1, upper="x"), "upper must hold numbers"),
    ],
)
def test_a_bad_addition_is_refused(change, words):
    with pytest.raises(InputError, match=words):
        change(program([1, 2], [[1, 1]], [(3, inf)], [(0, 9)] * 2))
