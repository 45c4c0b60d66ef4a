"""No point of a box beats the bound on it, for any of the steps that `predict` takes."""

from dataclasses import replace

import numpy as np
import pytest

from kblp._families.links import LOG, LOGIT
from kblp._prediction.continuation import Continuation
from kblp._prediction.prediction import Prediction
from kblp._rules.clipping import Cutoff
from tests.builders import assert_bounds_hold, model_with_cells, model_with_kernel

BOX = (-0.3, 1.3)  # beyond the knots on both sides
EDGES = np.array([[0.1, 0.8], [0.2, 1.1]])
STEPS = {
    "none": {},
    "cut": {"cutoff": Cutoff((0.1, 0.6))},
    "continued": {"continuation": Continuation(EDGES, np.array([[-1, 0.5], [0, 2]]), (0.0, 0.7))},
    "log": {"link": LOG},
    "logit and cut": {"link": LOGIT, "cutoff": Cutoff((0.1, np.inf))},
}
CLAIMS = [
    "f ? x1*x2",
    "d(f, x1) ? 0.3",
    "d(f, x2, x2) ? x1",
    "d(f, x1, x2) ? f(x1=x2 - 0.1)",
]


@pytest.mark.parametrize("sense", ["<=", ">="])
@pytest.mark.parametrize("steps", STEPS)
def test_a_spline_and_a_kernel(steps, sense):
    prediction = replace(Prediction(model_with_kernel()._fit.function), **STEPS[steps])
    for text in CLAIMS:
        assert_bounds_hold(prediction, text.replace("?", sense), 2, closely=1e-2, box=BOX)


@pytest.mark.parametrize("text", ["f <= x1^2", "f >= f(x1=1 - x1)", "d(f, x1) - f >= 0"])
def test_cell_effects(text):
    assert_bounds_hold(model_with_cells([0.3, -0.5, 0.1])._fit.function, text, 1, box=BOX)
