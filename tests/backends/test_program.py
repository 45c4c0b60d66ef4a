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
