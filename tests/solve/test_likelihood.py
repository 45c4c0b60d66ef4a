"""IRLS ends at the likelihood's optimum, however far the rules hold f from the data."""

import numpy as np
import pytest

import kblp

rng = np.random.default_rng(0)
X = rng.uniform(0, 4, (200, 1))
COUNTS = rng.poisson(np.exp(1 + X[:, 0]))


@pytest.mark.parametrize("cap", [1.0, 1e-2, 1e-4, 1e-7])
@pytest.mark.parametrize("others", [[], ["decreasing(x1)"]])
def test_a_mean_held_far_below_its_counts_is_on_the_cap(cap, others):
    gam = kblp.KnowledgeGAM([f"f <= {cap}", *others], family="poisson").fit(X, COUNTS)
    assert gam.model_.report.status == "optimal"
    assert gam.predict(X) == pytest.approx(cap, rel=1e-3)
