from dataclasses import replace

import numpy as np
import pytest

import kblp
from kblp._estimators.kernel.base import Recipe
from kblp._estimators.kernel.final import choose
from kblp._estimators.kernel.placement import Centers
from kblp._estimators.kernel.search import Scores
from kblp._estimators.kernel.table import Table

# A spike at x = 0.5, which the knowledge forbids. A narrow kernel fits it between mesh points.
x = np.linspace(0, 1, 11)[:, None]
SPIKE = Table(x, 1.0 * (x[:, 0] == 0.5), np.ones(11), ("x1",), "y")
NARROW, WIDE = 30.0, 0.01


def recipe(knowledge):
    centers = Centers(x[:0], from_data=11)
    return Recipe(kblp.Problem, knowledge, "rbf", centers, 0.5, True, None, "auto", 1e-6, 0.0)


@pytest.mark.parametrize(("rival", "chosen"), [(0.03, WIDE), (0.2, NARROW)])
def test_a_candidate_is_charged_for_what_it_gained_by_leaking(rival, chosen):
    refined = recipe(["f <= 0"])
    leaky = replace(refined, knowledge=[kblp.rule("f <= 0", mesh=[0, 1])])
    scores = Scores([(NARROW, 10.0), (WIDE, 10.0)], np.array([[0.01], [rival]]), np.zeros((2, 1)))
    best = choose(refined, leaky, SPIKE, scores, progress=False)
    assert best.gamma == chosen
    assert best.loss == pytest.approx(min(0.01 + 1 / 11, rival), abs=1e-5)


def test_a_winner_that_cannot_meet_the_knowledge_gives_way():
    zigzag = recipe([f"x1 == {k / 10} => f == {k % 2}" for k in range(11)])
    scores = Scores([(WIDE, 1.0), (NARROW, 1.0)], np.array([[0.1], [9.0]]), np.zeros((2, 1)))
    assert choose(zigzag, None, SPIKE, scores, progress=False).gamma == NARROW


@pytest.mark.parametrize(("loss", "chosen"), [(1.02, 1.0), (1.1, 10.0)])
def test_a_near_tie_goes_to_the_lower_price(loss, chosen):
    scores = Scores([(WIDE, 1.0), (WIDE, 10.0)], np.array([[loss], [1.0]]), np.zeros((2, 1)))
    assert chosen == choose(recipe([]), None, SPIKE, scores, progress=False).C
