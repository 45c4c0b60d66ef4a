import datetime as dt
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import kblp
from kblp._data.census import MAX_LEVELS
from kblp._data.features import UNSEEN, Feature, spell_point
from kblp._data.tables import encode
from kblp._rules.text.words import as_days
from tests.builders import features_in

NAN = np.nan
EAST = dt.timezone(dt.timedelta(hours=6))
CELLS = {
    "count": [3, None, 1],
    "price": [Decimal("1.5"), None, Decimal("2.0")],
    "city": ["Oslo", None, "Bern"],
    "member": [True, None, False],
    "day": [dt.date(1970, 1, 11), None, dt.date(1969, 12, 31)],
    "moment": [
        dt.datetime(1970, 1, 2, 18, tzinfo=EAST),
        None,
        dt.datetime(1970, 1, 1, 6, tzinfo=EAST),
    ],
    "wait": [dt.timedelta(hours=12), None, dt.timedelta(days=2)],
}
ENCODED = [[3, 1.5, 1, 1, 10, 1.5, 0.5], [NAN] * 7, [1, 2, 0, 0, -1, 0, 2]]
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]
TABLES = {
    "pandas": pd.DataFrame,
    "nullable": lambda cells: pd.DataFrame(cells).convert_dtypes(),
    "objects": lambda cells: pd.DataFrame(cells, dtype=object),
    "arrow in pandas": lambda cells: pa.table(cells).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "array": lambda cells: pd.DataFrame(cells).convert_dtypes().to_numpy(),
    "lists": lambda cells: list(zip(*cells.values(), strict=True)),
}


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_every_library_gives_the_same_floats(make):
    features = features_in(make(CELLS))
    assert [f.levels for f in features if f.levels] == [("Bern", "Oslo"), ("False", "True")]
    assert [k for k, f in enumerate(features) if f.date] == [4, 5]
    assert features[4].zone is None
    assert features[5].zone == (None if make is pl.DataFrame else "+06:00")  # polars moves to UTC
    assert [k for k, f in enumerate(features) if f.duration] == [6]
    assert_array_equal(encode(make(CELLS), features), ENCODED)
    assert features_in(make({name: cells[::-1] for name, cells in CELLS.items()})) == features
    missing = make({name: [None] for name in CELLS})
    assert_array_equal(encode(missing, features), ENCODED[1:2])


@pytest.mark.parametrize("ordered", [True, False])
def test_only_an_ordered_category_keeps_its_order_and_unused_levels(ordered):
    order, cells = ["low", "mid", "high"], ["high", None, "low"]
    frame = pd.DataFrame({"grade": pd.Categorical(cells, order, ordered=ordered)})
    polars = pl.DataFrame(
        {"grade": cells}, {"grade": pl.Enum(order) if ordered else pl.Categorical}
    )
    expected = Feature("grade", tuple(order) if ordered else ("high", "low"), ordered)
    for X in (frame, polars, pa.table(frame)):
        assert features_in(X) == (expected,)
        assert_array_equal(encode(X, [expected])[:, 0], [2, NAN, 0] if ordered else [0, NAN, 1])


def test_levels_that_are_numbers_match_plain_numbers():
    features = features_in(pd.DataFrame({"gear": pd.Categorical([10, 2, None])}))
    assert features[0].levels == ("2", "10")
    assert_array_equal(encode([[10.0], [NAN], [2]], features)[:, 0], [1, NAN, 0])


def test_a_point_is_spelt_as_it_was_given():
    features = features_in(pd.DataFrame(CELLS))[1:6]
    assert spell_point([NAN, *ENCODED[0][2:6]], features) == (
        "(price=missing, city='Oslo', member='True', day=1970-01-11, moment=1970-01-02 18:00:00)"
    )


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Oslo", "dateutil/Europe/Oslo", "-03:30"])
def test_a_date_is_read_and_written_in_its_columns_zone(zone):
    texts = ["2024-01-31", "2024-03-31 01:30:00", "2024-03-31 03:30:00", "2024-07-01"]
    X = pd.DataFrame({"day": [pd.Timestamp(text, tz=zone) for text in texts]})
    (feature,) = features_in(X)
    assert features_in(X.astype(object)) == (feature,)
    days = [moment.timestamp() / 86400 for moment in X.day]
    assert_array_equal(encode(X, [feature])[:, 0], days)
    assert [as_days(text, feature.zone) for text in texts] == days
    assert [feature.spell(day) for day in days] == texts
    assert as_days("1970-01-02T06:00+06:00", feature.zone) == 1


def test_arrows_views_of_strings():
    X = pa.table({"city": pa.array(CELLS["city"], pa.string_view())})
    assert_array_equal(encode(X, features_in(X))[:, 0], [1, NAN, 0])


def test_bins_are_ordered_levels():
    X = pd.DataFrame({"bin": pd.cut([15, 5, 30], [0, 9, 20])})
    assert_array_equal(encode(X, features_in(X))[:, 0], [1, 0, NAN])


def test_an_array_of_text_gets_its_numbers_back():
    X = np.array([[1.5, "b"], [NAN, "01"]])
    assert_array_equal(encode(X, features_in(X)), [[1.5, 1], [NAN, 0]])
    assert_array_equal(encode(X[1:], features_in(X)), [[NAN, 0]])


@pytest.mark.parametrize("make", FRAMES)
def test_columns_go_by_name_and_an_unseen_level_warns_once(make):
    features = features_in(make({"a": [1, 2], "city": ["Oslo", "Bern"]}))
    new = make({"city": ["Rome", "Oslo", "Rome"], "other": [[1], [2], [3]], "a": [4, 5, 6]})
    with pytest.warns(UserWarning, match="'city'.*'Rome'") as caught:
        assert_array_equal(encode(new, features), [[4, UNSEEN], [5, 1], [6, UNSEEN]])
    assert len(caught) == 1
    with pytest.raises(kblp.InputError, match="no column 'city'"):
        encode(make({"a": [1], "town": ["Oslo"]}), features)


@pytest.mark.parametrize(
    ("before", "after"),
    [("count", "city"), ("city", "count"), ("day", "count"), ("count", "day"), ("member", "count")],
)
def test_a_column_that_changed_kind_is_named(before, after):
    with pytest.raises(kblp.InputError, match=r"column 'a' of X holds .* type that it had then"):
        encode(pd.DataFrame({"a": CELLS[after]}), features_in(pd.DataFrame({"a": CELLS[before]})))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1.0], [np.inf]], "infinite in row 1"),
        ([[1.0], ["n/a"]], "mixes numbers"),
        ([[1.0], [{}]], "a dict"),
        ([[1, 2], [3]], "a list"),
        ([np.ones((2, 2)), np.ones((2, 3))], "alike"),
        (pl.LazyFrame({"a": [1]}), "in memory.*LazyFrame"),
        (np.array([[1.0], [np.inf]]), "infinite in row 1"),
        ([[10**400]], "no float"),
        (np.ones((2, 2), complex), "Complex"),
        (np.ones((2, 2, 2)), "shape"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "must differ.*'a'"),
        ([[f"id{k}"] for k in range(MAX_LEVELS + 1)] * 2, "merge rare levels"),
        ([[str(k)] for k in range(MAX_LEVELS + 1)], "convert it"),
    ],
)
def test_bad_tables(X, message):
    with pytest.raises(kblp.InputError, match=message):
        encode(X, features_in(X))


def test_numbers_with_a_stray_word_are_not_silently_a_category():
    with pytest.warns(UserWarning, match=r"'power'.*apart from 'high'"):
        features_in(pd.DataFrame({"power": ["130", "165", "high", "150"]}))


def test_an_array_does_not_import_pandas():
    code = (
        "import sys; from kblp._data.reader import read_rows; X = [[1, 'a']];"
        "read_rows(X, [1], None); sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("make", FRAMES)
def test_a_problem_reads_every_library(make):
    X = make(
        {"price": [Decimal("1.5"), Decimal("2.0"), Decimal("4.0")], "new": [True, False, True]}
    )
    model = kblp.Problem(X, [4, 4, 9], kernel=kblp.Linear(), C=100).solve()
    assert model.feature_names == ("price", "new")
    assert model.predict(make({"new": [False], "price": [3]})) == pytest.approx([6], abs=1e-4)
    for name in ("city", "day"):
        X = make({"a": [1, 2], name: CELLS[name][::2]})
        with pytest.raises(kblp.InputError, match=f"column '{name}' of X.*KnowledgeGAM"):
            kblp.Problem(X, [1, 2], kernel=kblp.Linear(), C=1)
