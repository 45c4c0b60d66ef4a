"""Tables too large to tune on, in memory and on a cluster."""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

from kblp import InputError, KnowledgeGAM, KnowledgeGAMClassifier
from kblp._data import sampling as rows


def table(count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.random(count), "town": np.sort(rng.choice([*"ABC"], count))})
    y = frame.a**2 + (frame.town == "B") + 0.3 * rng.normal(size=count)
    return frame.assign(y=y, weight=rng.integers(0, 3, count))


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(rows, "TUNING_ROWS", 500)


@pytest.mark.parametrize("kind", [KnowledgeGAM, KnowledgeGAMClassifier])
def test_a_cluster_gives_the_same_fit_and_sends_only_a_sample(kind):
    frame = table(4000)
    if kind is KnowledgeGAMClassifier:
        frame["y"] = frame.y > 0.7
    local = kind("increasing(a)").fit(frame[["a", "town"]], frame.y, frame.weight)
    parts = dd.from_pandas(frame, npartitions=3)  # the first and the last lack some levels
    with (
        LocalCluster(
            n_workers=2, processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        remote = kind("increasing(a)").fit(parts[["a", "town"]], parts.y, parts.weight)
    assert_allclose(remote.model_.predict(frame), local.model_.predict(frame), atol=1e-4)
    assert_allclose(remote.model_._fit.domain, local.model_._fit.domain)
    assert len(remote.model_._fit.rows) < 520


def test_y_must_be_partitioned_like_x():
    frame = table(20)
    with pytest.raises(InputError, match="y must be a Dask Series"):
        KnowledgeGAM().fit(dd.from_pandas(frame[["a"]], npartitions=2), frame.y)


def test_all_rows_count_but_their_columns_are_never_held():
    frame = table(100_000)
    tracemalloc.start()
    gam = KnowledgeGAM().fit(frame[["a"]], frame.y - (frame.town == "B"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.std(gam.predict(frame) - frame.a**2) < 0.007  # the sample alone gives about 0.02
    assert peak < 8 * len(frame) * gam._record.data.basis.size
