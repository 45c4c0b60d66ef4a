import csv
from pathlib import Path

import numpy as np
import pytest

from kblp import InputError
from kblp._cli.files import read_table
from kblp._cli.options import FileOptions
from kblp._cli.values import read_values, spelt_feature
from kblp._data.features import Feature, plain_features
from kblp._data.tables import encode
from tests.builders import features_in

CLEAN = "leaf age,y\n1,2.5\n-3,4\n"


def read(text, names=("leaf age", "y"), **options):
    Path("t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    columns = plain_features(names)
    table = read_table(Path("t.csv"), FileOptions(**options), columns)
    return read_values(table, columns, optional=()).to_numpy().tolist()


def read_column(*cells):
    """Read one column as the GAM does."""
    Path("t.csv").write_text("x,y\n" + "".join(f'"{cell}",1\n' for cell in cells))
    table = read_table(Path("t.csv"), FileOptions(), [Feature("y")])
    columns = [spelt_feature(table, "x")]
    frame = read_values(table, columns, optional=columns)
    (feature,) = features_in(frame)
    return feature, encode(frame, [feature])[:, 0]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", " , "), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace("\n", "\n\n,\n  \n"), {}),
        (CLEAN.replace("\n", ",,\n"), {}),
        ('note,leaf age,y\n\ufeff"a,b",1,2.5\nc,-3,4\n', {}),
        pytest.param(f"note,leaf age,y\n{'a' * 140_000},1,2.5\nc,-3,4\n", {}, id="long cell"),
        ("leaf age,y\n1,2.5,\n-3,4,\n", {}),
        ('"Best" leaves; 2020, by hand, twice\ny\n\n' + CLEAN, {}),
        (' Y ,"LEAF\n Age"\n2.5,1\n4,−3', {}),
        ("leaf age;y\n1;2,5\n-3;4\n", {"decimal": ","}),
        ("leaf age;y\n1;2,5\n-3;4\n", {}),
        ("leaf age\ty\n1\t2,5\n-3\t4\n", {}),
        ("leaf age;y\n1.000;2.500\n-3;4\n", {"decimal": "."}),
        ("leaf age,y\n1.000,2.500\n-3,4\n", {}),
        ('leaf age,y\n1,"2,5"\n-3,4\n', {"decimal": ","}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_files_as_people_save_them(text, options):
    assert read(text, **options) == [[1, 2.5], [-3, 4]]


@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "1,234,5\n", "line 4: this row has 3 cells"),
        ("leaf age,y,note\n1,2,\n1,234,5,\n", "line 3: this row has 4 cells"),
        ("leaf age,y\n0,1,2\n1,3,4\n", "line 2: this row has 3 cells"),
        (CLEAN + '"1,234",5\n', "line 4.*--decimal ,.*thousands"),
        (CLEAN + "(1.5),5\n", "line 4.*leading minus"),
        (CLEAN + "1 234.5,5\n", "line 4.*thousands"),
        ("leaf age;y\n1.5;2\n3;4,5\n", "line 3: column 'y'.*--decimal ,"),
        ("leaf age;y\n10;1\n500;2\n1.000;3\n2.500;4\n", "line 4.*'1.000'.*ambiguous.*--decimal"),
        ("leaf age;y\n10;0.1\n1.000;0.3\n", "line 3.*ambiguous"),
        ("leaf age;y\n10;0,1\n1.000;0,3\n", "line 3.*thousands"),
        ("leaf age\ty\n10\t1\n1,000\t3\n", "line 3.*ambiguous"),
        (CLEAN + '5,"6\n7,8\n', "line 4.*quotes"),
        ("leaf age,y,Y \n1,2,3\n", "2 columns are called 'y'"),
        ("leaf age;z\n1;2\n", "no column 'y'; choose from 'leaf age', 'z'"),
        ("leaf age,y\n", "no rows"),
        ("", "no header"),
        ("é".encode("cp1252") + CLEAN.encode(), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
    ],
)
def test_refusals(text, message, drop):
    with pytest.raises(InputError, match=message):
        read(text, drop_missing=drop)


@pytest.mark.parametrize("row", ["c,,1", "c,NA,1", "c,inf,1", "c,1e999,1", "c,1", "Total,9,9"])
def test_bad_rows_are_refused_or_dropped_by_their_real_line(row, capsys):
    text = f'Title\n\nnote,leaf age,y\n"two\nlines",1,2.5\n\nb,-3,4\n{row}\n'
    with pytest.raises(InputError, match=r"line 8: .*--drop-missing"):
        read(text)
    assert read(text, drop_missing=True) == [[1, 2.5], [-3, 4]]
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("note: dropped 1 row")
    assert last.endswith("(line 8)")


def test_totals_without_a_label():
    rows = "id,leaf age,y\na,1,2\nb,2,3\nc,3,5\nd,4,7\n"
    with pytest.raises(InputError, match=r"line 6.*totals"):
        read(rows + ",10,17\n")
    assert len(read(rows + ",10,18\n")) == 5


def test_one_column(capsys):
    assert read("y\n1,5\n\n2\n\n", ["y"], drop_missing=True) == [[1.5], [2]]
    assert "dropped 1 row with a missing or unreadable cell (line 3)" in capsys.readouterr().err
    assert read("y\n1.500\n", ["y"]) == [[1.5]]


@pytest.mark.parametrize("seed", range(30))
def test_written_tables_come_back_exactly(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(8, 2)) * 10.0 ** rng.integers(-20, 20, size=(8, 2))
    notes = ["".join(rng.choice(list('a ,;\t"\n#'), size=rng.integers(6))) for _ in values]
    with Path("t.csv").open("w", newline="") as file:
        writer = csv.writer(file, delimiter=",;\t"[seed % 3])
        writer.writerows([["note", "x", "y"], *zip(notes, *values.T.tolist(), strict=True)])
    table = read_table(Path("t.csv"), FileOptions(decimal="."), [Feature("x")])
    assert read_values(table, plain_features("xy"), ()).to_numpy().tolist() == values.tolist()
    assert table["note"].tolist() == notes


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1.5", "", "NA", "?", "2"], {}, [1.5, np.nan, np.nan, np.nan, 2]),
        (["TRUE", "false", "NA"], {"levels": ("False", "True")}, [1, 0, np.nan]),
        (["NA", " EU ", "", "EU"], {"levels": ("EU", "NA")}, [1, 0, np.nan, 0]),
        (["36 months", "60 months"], {"levels": ("36 months", "60 months")}, [0, 1]),
        (["1970-01-11", "", "1970/1/2 12:00"], {"date": True}, [10, np.nan, 1.5]),
        (["1970-01-02T06:00:00+06:00", "1969-12-31T00:00Z"], {"date": True}, [1, -1]),
    ],
)
def test_kinds_of_column(cells, kind, values):
    feature, found = read_column(*cells)
    assert feature == Feature("x", **kind)
    np.testing.assert_array_equal(found, values)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "twelve", "4"], "line 4.*'twelve', where a number.*--category"),
        (["1", "2", "inf"], "line 4.*'inf'"),
        (["1,5", "2,5"], "--decimal ,"),
        (["1,234.5", "2,000.0"], "thousands"),
        (["01/02/2024", "03/04/2024"], "line 2.*year-month-day"),
        (["1 Feb 2024", "3 Apr 2024"], "year-month-day"),
        (["2024-02-28", "2024-02-30"], "line 3.*no valid date"),
        (["2024-02-28", "2024-02-29", "soon"], "line 4.*a date is needed"),
        ([f"{k}.5 kg" for k in range(20)], "remove the units"),
    ],
)
def test_no_column_becomes_a_category_by_accident(cells, message):
    with pytest.raises(InputError, match=message):
        read_column(*cells)
