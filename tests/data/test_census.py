"""What a column is does not depend on the library that holds it, or on its rows' order."""

import datetime as dt
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import kblp
from kblp._data.dataset import Dataset
from kblp._data.features import Feature
from kblp._data.reader import NUMBERS
from kblp._data.tables import encode
from tests.builders import features_in

LIBRARIES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
    "dask": lambda cells: dd.from_pandas(pd.DataFrame(cells), npartitions=3),
}
every_library = pytest.mark.parametrize("make", LIBRARIES.values(), ids=LIBRARIES)


def read(make, cells):
    """Return the feature that a fit finds in one column, and its distinct values."""
    y = np.arange(float(len(cells)))
    if make is LIBRARIES["dask"]:
        frame = make({"x": cells, "y": y})
        dataset = Dataset.read(frame[["x"]], frame["y"], None, None, NUMBERS)
    else:
        dataset = Dataset.read(make({"x": cells}), y, None, None, NUMBERS)
    rows = dataset.at_hand
    return rows.features[0], rows.X[np.unique(rows.y, return_index=True)[1], 0]


@every_library
@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", "2", "NA", None, "0.505", "9.505"], {}, [1, 2, np.nan, np.nan, 0.505, 9.505]),
        ([f"{k}.5" for k in range(2000)], {}, np.arange(2000) + 0.5),
        (
            [None, "", "1970-01-03", "1970-01-01 18:00+06:00"],
            {"date": True},
            [np.nan] * 2 + [2, 0.5],
        ),
        ([str(np.datetime64(k, "D")) for k in range(2000)], {"date": True}, np.arange(2000)),
        (["a", "b", "1.5", "a"], {"levels": ("1.5", "a", "b")}, [1, 2, 0, 1]),
    ],
    ids=["numbers", "many numbers", "dates", "many dates", "words"],
)
def test_text_is_read_as_a_files_cells_are(make, cells, kind, values):
    feature, found = read(make, cells)
    assert feature == Feature("x", **kind)
    assert_array_equal(found, values)


@every_library
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2.5", "high", "3.5"], "'high'"),
        (["1,5", "1,5", "1,5"], "'1,5'.*1234.5"),
        (["1,234.5"] * 3, "1234.5"),
        (["01/02/2024", "03/04/2024", "05/06/2024"], "2024-12-31"),
        ([str(k) for k in range(30)], "whole numbers"),
    ],
)
def test_text_that_is_in_doubt_is_refused(make, cells, message):
    with pytest.raises(kblp.InputError, match=message):
        read(make, cells)


@every_library
def test_whole_numbers_as_text_are_codes_and_warn(make):
    with pytest.warns(UserWarning, match=r"whole numbers\. It is taken as a category"):
        feature, _ = read(make, ["10", "2", "10"])
    assert feature.levels == ("2", "10")


@pytest.mark.parametrize("cell", [1.0, Decimal(1), dt.date(1970, 1, 2)])
@pytest.mark.parametrize("step", [1, -1])
def test_objects_after_many_gaps_are_no_category(cell, step):
    X = pd.DataFrame({"x": ([None] * 150 + [cell])[::step]}, dtype=object)
    assert features_in(X) == (Feature("x", date=isinstance(cell, dt.date)),)
    assert_array_equal(encode(X, features_in(X))[::step, 0], [np.nan] * 150 + [1])


def test_an_ordered_arrow_dictionary_inside_pandas_keeps_its_order():
    grades = pa.DictionaryArray.from_arrays([2, 0, None], ["low", "mid", "high"], ordered=True)
    X = pa.table({"x": grades}).to_pandas(types_mapper=pd.ArrowDtype)
    assert features_in(X) == (Feature("x", ("low", "mid", "high"), ordered=True),)
    assert_array_equal(encode(X, features_in(X))[:, 0], [2, 0, np.nan])


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_huge_whole_levels_are_told_apart(make):
    codes = [2**53, 2**53 + 1]
    features = features_in(pd.DataFrame({"x": pd.Categorical(codes)}))
    assert_array_equal(encode(np.array(codes), features)[:, 0], [0, 1])
    assert_array_equal(encode(make({"x": codes}), features)[:, 0], [0, 1])


@pytest.mark.parametrize(
    ("make", "values"),
    [
        (lambda: pl.DataFrame({"x": [1, 3]}, {"x": pl.Int128}), [1, 3]),
        (lambda: pa.table({"x": pa.array(["b", "a"], pa.string_view())}), [1, 0]),
        (lambda: pa.table({"x": pa.RunEndEncodedArray.from_arrays([1, 3], [5, 7])}), [5, 7, 7]),
    ],
    ids=["Int128", "string_view", "run-end"],
)
def test_rare_types_are_read(make, values):
    assert_array_equal(encode(make(), features_in(make()))[:, 0], values)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pl.DataFrame({"x": [[1, 2], [3, 4]]}, {"x": pl.Array(pl.Int64, 2)}),
        lambda: pl.DataFrame({"x": [{"a": 1}, {"a": 2}]}),
        lambda: pa.table(pd.DataFrame({"x": pd.cut([15, 5], [0, 9, 20])})),
        lambda: np.array([[1], [2]], "timedelta64[M]"),
    ],
    ids=["Array", "Struct", "bins through Arrow", "months"],
)
def test_other_types_are_refused_by_their_column(make):
    with pytest.raises(kblp.InputError, match=r"column 'x1?' of X"):
        encode(make(), features_in(make()))


def test_a_gam_warns_when_names_come_or_go():
    frame = pd.DataFrame({"x": np.arange(9.0)})
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        kblp.KnowledgeGAM().fit(frame, frame.x).predict(frame.to_numpy())
    with pytest.warns(UserWarning, match="X has feature names"):
        kblp.KnowledgeGAM().fit(frame.to_numpy(), frame.x).predict(frame)
