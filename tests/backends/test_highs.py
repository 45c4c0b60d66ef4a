"""HiGHS can start from the duals of another program."""

from dataclasses import replace

import numpy as np
import pytest

from kblp_backends import Status, _highs, get_backend
from tests.backends.programs import INFEASIBLE, assert_optimal, random_program


@pytest.mark.parametrize("seed", range(5))
def test_any_duals_lead_to_the_optimum(seed):
    lp, rng = random_program(seed), np.random.default_rng(seed)
    for duals in (np.zeros(14), rng.normal(size=14), rng.normal(size=14) * (rng.random(14) < 0.5)):
        assert_optimal(lp, get_backend("highs").solve_from(lp, duals))


def test_a_similar_program_takes_few_pivots(monkeypatch):
    lp, counts, run = random_program(0, 100, 150), [], _highs._run
    duals = get_backend("highs").solve(lp).duals

    def counting(highs, watch):
        found = run(highs, watch)
        counts.append(highs.getInfo().simplex_iteration_count)
        return found

    monkeypatch.setattr(_highs, "_run", counting)
    similar = replace(lp, row_lower=lp.row_lower - 1e-3)
    assert_optimal(similar, get_backend("highs").solve_from(similar, duals))
    get_backend("highs").solve(similar, options={"solver": "simplex"})
    warm, cold = counts
    assert warm < cold / 4


def test_a_start_hides_no_infeasibility():
    assert get_backend("highs").solve_from(INFEASIBLE, np.ones(2)).status is Status.INFEASIBLE
