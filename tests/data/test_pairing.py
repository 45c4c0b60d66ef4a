"""Each row of X keeps its own y, weight and group, and a row of weight 0 counts for nothing."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kblp

rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"a": rng.random(240), "key": rng.integers(0, 20, 240)})
FRAME["town"] = rng.choice(["u", "v"], 240)
FRAME["y"] = 3 * FRAME.a + (FRAME.town == "v") + 0.05 * rng.normal(size=240)
FRAME["w"] = rng.integers(0, 3, 240)
FRAME["high"] = FRAME.y > 2
SMALL = FRAME[:40]
ESTIMATORS = {
    "regressor": kblp.KnowledgeRegressor,
    "search": lambda: kblp.KnowledgeRegressorCV(Cs=3, gammas=1, cv=2),
    "classifier": kblp.KnowledgeClassifier,
    "GAM": kblp.KnowledgeGAM,
    "GAM classifier": kblp.KnowledgeGAMClassifier,
}
every_estimator = pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)


def from_parquet(parts, folder):
    parts.to_parquet(folder)
    return dd.read_parquet(folder)


def merged(parts, _):
    keys = dd.from_pandas(pd.DataFrame({"key": range(20), "other": 1}), npartitions=4)
    return parts.merge(keys, on="key", broadcast=False)


MOVES = {
    "merge": merged,
    "shuffle": lambda parts, _: parts.shuffle("key"),
    "set_index": lambda parts, _: parts.set_index("key"),
    "sort_values": lambda parts, _: parts.sort_values("key"),
    "parquet": from_parquet,
}


@pytest.mark.parametrize(
    ("move", "kind", "target"),
    [
        *((move, kblp.KnowledgeGAM, "y") for move in MOVES),
        ("merge", kblp.KnowledgeGAMClassifier, "high"),
        ("parquet", kblp.KnowledgeGAMClassifier, "high"),
    ],
)
def test_dask_gives_the_fit_that_pandas_gives(move, kind, target, tmp_path):
    table = MOVES[move](dd.from_pandas(FRAME, npartitions=4), tmp_path)
    ours, theirs = ((t[["a", "town"]], t[target], 2 * t["w"]) for t in (table, FRAME))
    fitted, expected = (kind(interactions="none").fit(*rows) for rows in (ours, theirs))
    assert_allclose(fitted.model_.predict(FRAME), expected.model_.predict(FRAME), atol=1e-4)
    assert fitted.score(*ours) == pytest.approx(expected.score(*theirs))


def test_a_kernel_fit_computes_a_dask_tables_columns_together():
    table = merged(dd.from_pandas(FRAME, npartitions=4), None)
    found, expected = (kblp.KnowledgeRegressor().fit(t[["a"]], t.y).model_ for t in (table, FRAME))
    assert found.objective == pytest.approx(expected.objective)
    problems = (kblp.Problem(t[["a"]], t.y, kernel=kblp.Linear()) for t in (table, FRAME))
    found, expected = (problem.solve() for problem in problems)
    assert found.objective == pytest.approx(expected.objective)


@pytest.mark.parametrize("kind", [kblp.KnowledgeGAM, kblp.KnowledgeRegressor])
def test_dask_tables_that_were_moved_apart_are_refused(kind):
    parts = dd.from_pandas(FRAME, npartitions=4)
    with pytest.raises(kblp.InputError, match="X and y are out of step"):
        kind().fit(parts.sort_values("a")[["a"]], parts.y)


@pytest.mark.filterwarnings("error")
def test_a_dask_table_is_predicted_by_partition():
    gam = kblp.KnowledgeGAM().fit(FRAME[["a", "town"]], FRAME.y)
    frame = dd.from_pandas(FRAME, npartitions=4)
    fitted = frame.map_partitions(
        lambda part: pd.Series(gam.predict(part), part.index), meta=("fitted", float)
    )
    assert_allclose(frame.assign(fitted=fitted).compute().fitted, gam.predict(FRAME))
    assert_allclose(gam.predict(frame[["town", "a"]]), gam.predict(FRAME))


@every_estimator
@pytest.mark.parametrize("late", ["y", "sample_weight"])
def test_a_series_in_another_order_is_refused(make, late):
    moved = SMALL.sort_values("a")
    rows = {"X": moved[["a"]], "y": moved.high, "sample_weight": moved.w}
    fitted = make().fit(**rows)
    rows[late] = rows[late].sort_index()
    for call in (make().fit, fitted.score):
        with pytest.raises(kblp.InputError, match=f"X and {late} are out of step"):
            call(**rows)


def test_a_problem_and_groups_are_held_in_step_too():
    moved = SMALL.sort_values("a")
    with pytest.raises(kblp.InputError, match="X and y are out of step"):
        kblp.Problem(moved[["a"]], SMALL.y, kernel=kblp.Linear())
    with pytest.raises(kblp.InputError, match="y and sample_weight are out of step"):
        kblp.Problem(moved.a.to_numpy(), moved.y, sample_weight=SMALL.w, kernel=kblp.Linear())
    with pytest.raises(kblp.InputError, match="X and groups are out of step"):
        ESTIMATORS["search"]().fit(moved[["a"]], moved.y, groups=SMALL.key)


def test_indexes_of_other_labels_are_paired_by_position():
    X, y = SMALL[["a"]], SMALL.y.set_axis(range(139, 99, -1))
    found, expected = (kblp.Problem(X, v, kernel=kblp.Linear()).solve() for v in (y, y.to_numpy()))
    assert found.objective == expected.objective


@pytest.mark.parametrize("options", [{}, {"loss": "squared", "penalty": "l2", "knowledge": ()}])
def test_a_problem_leaves_out_rows_of_weight_zero(options):
    kept = (SMALL.w > 0).to_numpy()
    X = np.where(kept, SMALL.a, np.resize([np.nan, 50.0, 0.5], 40))
    given = {"kernel": kblp.Gaussian(3), "standardize": True, "knowledge": "f <= 3"} | options
    whole = kblp.Problem(X, SMALL.y.where(kept), sample_weight=SMALL.w, **given).solve()
    part = kblp.Problem(X[kept], SMALL.y[kept], sample_weight=SMALL.w[kept], **given).solve()
    assert_array_equal(whole.centers, part.centers)
    assert_array_equal(whole.predict([-1, 0.3, 2]), part.predict([-1, 0.3, 2]))


@every_estimator
def test_an_estimator_leaves_out_rows_of_weight_zero(make):
    kept = SMALL.w > 0
    X = SMALL[["a"]].where(kept, np.inf)
    y = (1.0 * SMALL.high).where(kept, np.resize([np.nan, 7], 40))
    left = X[kept], y[kept], SMALL.w[kept]
    whole, part = make().fit(X, y, SMALL.w), make().fit(*left)
    assert_array_equal(whole.model_.predict(FRAME), part.model_.predict(FRAME))
    assert whole.score(X, y, SMALL.w) == part.score(*left)


@pytest.mark.filterwarnings("error")
def test_a_level_without_weight_is_not_known_to_the_model(tmp_path):
    X = SMALL[["a"]].assign(town=SMALL.town.where(SMALL.w > 0, "Atlantis"))
    kblp.KnowledgeGAM().fit(X, SMALL.y, SMALL.w).model_.save(tmp_path / "m.json")
    assert "Atlantis" not in (tmp_path / "m.json").read_text()
