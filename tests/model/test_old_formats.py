"""Files of earlier formats mean what the docs say."""

import itertools
import json
import math
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from scipy.interpolate import BSpline

import kblp

FIXTURE = Path(__file__).parent / "fixtures" / "model-v1.json"
FRESH = np.random.default_rng(1).uniform(-2, 2, (200, 2))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def test_version_1_means_what_the_docs_say():
    saved = json.loads(FIXTURE.read_text())
    z, centers = (
        (np.array(p) - saved["mean"]) / saved["spread"] for p in (FRESH, saved["centers"])
    )
    K = np.exp(-((z[:, None] - centers) ** 2) @ saved["kernel"]["mu"])
    model = kblp.load(FIXTURE)
    assert model.predict(FRESH) == pytest.approx(K @ saved["alpha"] + saved["b"] + z @ saved["w"])
    assert model.feature_names == ("dose", "body mass")
    assert model.verify(1e-4)[0].status == "proved"


def test_version_2_means_what_the_docs_say():
    saved = json.loads((path := FIXTURE.with_name("model-v2.json")).read_text())
    knots = np.array(saved["spline"]["axes"][0]["knots"])
    curves = BSpline(np.pad(knots, 2, "edge"), np.eye(len(knots) + 1), 2)
    model = kblp.load(path)
    for dose, sex, old in itertools.product((0.3, 2, 9, math.nan), (0, 1), (0, 1)):
        known = np.append(curves(np.clip(np.nan_to_num(dose), 0, 2)), 0)
        rows = [np.eye(len(known))[-1] if math.isnan(dose) else known, *np.eye(2)[[sex, old]]]
        total = saved["spline"]["intercept"] + sum(
            reduce(np.kron, (rows[j] for j in term["features"])) @ term["coefficients"]
            for term in saved["spline"]["terms"]
        )
        mean = 1 / (1 + math.exp(-min(total, saved["limits"][1])))
        assert model([dose, "fm"[sex], bool(old)]) == pytest.approx(mean)
    assert [verdict.status for verdict in model.verify()] == ["proved"] * 2
    band = model.predict_interval([[1, "f", True]], kind="mean")[0]
    assert band == pytest.approx([0.264153, 0.443129], abs=1e-6)


def test_version_4_keeps_its_values_and_intervals():
    """The figures are those of the kblp that wrote the file."""
    model = kblp.load(FIXTURE.with_name("model-v4.json"))
    points = [[0.2, 0.3, 0.1], [1, 1, 1]]
    assert model.predict(points) == pytest.approx([0.7979280578076353, 1.2], rel=1e-12)
    assert model.predict_interval(points)[:, 1] == pytest.approx([2.342846133, 2.880025917])
    assert [verdict.status for verdict in model.verify()] == ["proved"] * 2
