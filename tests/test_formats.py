"""Each format is read with its types, and written back with the user's own cells."""

import bz2
import csv
import datetime
import decimal
import gzip
import io
import lzma
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import python_calamine as calamine
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import arff
from test_tables import CLEAN, FRAME, assert_clean, load, saved, workbook  # noqa: F401

from fslab.tables import formats, load_table
from fslab.tables.writers import as_csv

# ruff: noqa: F811


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


PACKERS = {
    "a.csv.gz": gzip.compress,
    "a.csv.bz2": bz2.compress,
    "a.CSV.XZ": lzma.compress,
    "a.csv.zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "a.zip": lambda content: zipped(**{"in/a.csv": content, "__MACOSX/in/._a.csv": "x"}),
}


@pytest.mark.parametrize("name", PACKERS)
def test_compressed_text(load, name, monkeypatch):
    packed = PACKERS[name](CLEAN.encode())
    table = load(packed, name=name)
    assert_clean(table)
    assert (table.stem, table.suffix) == ("a", ".csv")
    for damaged in (packed[:-30], CLEAN):
        with pytest.raises(ValueError, match=f"Cannot read {name}"):
            load(damaged, name=name)
    monkeypatch.setattr(formats, "MAX_BYTES", 5000)
    with pytest.raises(ValueError, match="once unpacked"):
        load(PACKERS[name](CLEAN.encode() * 100), name=name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.sav", b"$FL2", "an SPSS file, which fslab does not read"),
        ("a.json.gz", gzip.compress(b"[]"), "JSON, which fslab does not read"),
        ("a.tar.gz", gzip.compress(b"x"), "tar, 7z or RAR archive"),
        ("a.txt", FRAME.to_json(), "JSON, which fslab does not read"),
        ("a.csv", gzip.compress(CLEAN.encode()), r"Add \.gz"),
        ("a.csv", FRAME.to_parquet(), r"End its name in \.parquet"),
        ("a.zip", zipped(a=CLEAN, b=CLEAN), "holds 2 files"),
        ("a.dta", CLEAN, "as a Stata file"),
        ("a.dta", "<stata_dta><header><release>118", "as a Stata file"),
        ("a.arff", CLEAN, "as ARFF"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_is_not_read_is_named(load, name, content, message):
    with pytest.raises(ValueError, match=message):
        load(content, name=name)


def test_a_long_file_is_refused_from_its_first_block(load, monkeypatch):
    monkeypatch.setattr(formats, "CHUNK", 100)
    monkeypatch.setattr(formats, "MAX_CELLS", 1000)
    with pytest.raises(ValueError, match="about 10,002 cells"):
        load("a,diagnosis\n" + "1,0\n" * 5000)


TYPED = pa.table(
    {
        "user": pa.array([2**63, 2**63 + 1, 2**63 + 2, 2**63], pa.uint64()),
        "visit": pa.array([2**60, None, 2**60 + 1, 2**60 + 2]),
        "code": ["007", "07", "7", None],
        "region": ["NA", "na", "None", "EU"],
        "when": pa.array([1, 2, 3, None], pa.timestamp("ns", "UTC")),
        "day": pa.array([datetime.date(2024, 1, day) for day in range(1, 5)]),
        "dose": pa.array([0.1, np.inf, None, 2], pa.float32()),
        "price": [decimal.Decimal(text) for text in ("1.10", "2.25", "3.00", "4.50")],
        "count": pa.array([1, None, 3, 4], pa.int8()),
        "flag": [True, None, False, True],
        "tags": [[1], [], None, [2, 3]],
        "diagnosis": pa.array(["2", "1", "2", "1"]).dictionary_encode(),
    }
)


def parquet(table):
    buffer = io.BytesIO()
    pq.write_table(table, buffer)
    return buffer.getvalue()


def test_parquet_keeps_its_types(load):
    table = load(parquet(TYPED), name="a.parquet")
    X = table.X
    assert list(X["user"]) == TYPED["user"].to_pylist()
    assert list(X.nunique()[["visit", "code", "region", "when", "flag"]]) == [3, 3, 4, 3, 2]
    assert list(X.select_dtypes("category")) == ["user", "visit", "code", "flag"]
    assert list(X.select_dtypes(["datetime", "datetimetz"])) == ["when", "day"]
    assert list(X.select_dtypes("number")) == ["dose", "price", "count"]
    assert (X["dose"].count(), X["price"][0], list(table.y)) == (2, 1.1, ["2", "1", "2", "1"])
    names = TYPED.column_names[::-1]
    back = pq.read_table(io.BytesIO(table.reduced(names)))
    assert back.equals(pq.read_table(io.BytesIO(parquet(TYPED))).select(names))


def test_options_apply_to_typed_tables(load):
    options = {"missing": ["3", "None"], "text": "dose", "drop": "day"}
    X = load(parquet(TYPED), name="a.parquet", **options).X
    assert list(X.count()[["count", "region", "user"]]) == [2, 3, 4]
    assert (X["dose"].dtype, "day" in X) == ("category", False)
    with pytest.raises(ValueError, match="header=False"):
        load(parquet(TYPED), name="a.parquet", header=False)


def test_a_frame_in_memory_is_read_and_left_alone():
    frame = FRAME.assign(mixed=[1, "a", 2.5, None, "b"]).rename_axis("patient")
    frame.loc[1, "diagnosis"] = None
    before = frame.copy()
    table = load_table(frame, "Diagnosis")
    pd.testing.assert_frame_equal(frame, before)
    assert list(table.X["patient"]) == [0, 2, 3, 4]
    back = pd.read_parquet(io.BytesIO(table.reduced(["âge", "mixed", "diagnosis"])))
    pd.testing.assert_frame_equal(
        back[["âge", "diagnosis"]], frame.reset_index()[["âge", "diagnosis"]]
    )
    assert table.fingerprint == load_table(before, "diagnosis").fingerprint
    assert table.fingerprint != load_table(before[1:], "diagnosis").fingerprint
    assert list(load_table(pd.DataFrame(np.eye(3)), 2).X) == ["0", "1"]
    assert (
        load_table(FRAME.T, "diagnosis", transpose=True)
        .X[list(FRAME)[:-1]]
        .equals(FRAME.iloc[:, :-1])
    )


def test_unusual_types_in_a_frame():
    frame = FRAME.assign(
        rare=pd.arrays.SparseArray([0, 0, 2.5, 0, 0]),
        band=pd.cut(FRAME["âge"], [0, 40, 99]),
        count=pd.array([1, None, -9, 4, 5], "Int64"),
        nothing=None,
    )
    table = load_table(frame, "diagnosis", missing=-9)
    assert list(table.X.count()[-4:]) == [5, 5, 3, 0]
    back = pd.read_parquet(io.BytesIO(table.reduced(table.columns)))
    assert list(back.iloc[2, -4:-1]) == [2.5, "(40, 99]", -9]


def test_other_libraries_frames():
    assert_clean(load_table(pa.Table.from_pandas(FRAME), "diagnosis"))
    with pytest.raises(TypeError, match="a path or a data frame"):
        load_table(np.eye(3), "diagnosis")


def test_polars():
    polars = pytest.importorskip("polars")
    assert_clean(load_table(polars.from_pandas(FRAME).lazy(), "diagnosis"))


ARFF = """\
% Made up
@RELATION	'two words'
@attribute 'blood pressure'	REAL
@attribute dose integer [0, 9]
@attribute id numeric
@attribute 'grade' { '2', '1' } % best first
@attribute note string
@attribute seen date "yyyy-MM-dd"
@attribute diagnosis{sick,'très bien'}
@data
1.50, 1.5, 1202301010000000001, '1', 'it\\'s, 5%', 2024-01-02, sick
% a comment
?,2,1202301010000000002,2,'?',?,'très bien'
{2 1202301010000000003, 4 x, 5 2024-01-03}
"""


def test_arff(load):
    table = load(ARFF, name="a.arff")
    assert table.X.drop(columns="seen").fillna({"blood pressure": -1}).to_dict("list") == {
        "blood pressure": [1.5, -1, 0],
        "dose": [1.5, 2, 0],
        "id": [1202301010000000001 + i for i in range(3)],
        "grade": ["1", "2", "2"],
        "note": ["it's, 5%", "?", "x"],
    }
    assert (table.X["grade"].dtype, table.X["seen"][0].day) == ("category", 2)
    assert list(table.y) == ["sick", "très bien", "sick"]
    pd.testing.assert_frame_equal(load(table.reduced(table.columns), name="b.arff").X, table.X)
    written = table.reduced(["dose", "id"]).decode().replace(" [0, 9]", "")
    assert list(arff.loadarff(io.StringIO(written))[0]["dose"]) == [1.5, 2, 0]
    with pytest.raises(ValueError, match="line 13 does not fit"):
        load(ARFF.replace("?,2,", "5%,?,2,"), name="a.arff")
    with pytest.raises(ValueError, match=r"'dose' is numeric.*'two'"):
        load(ARFF.replace("?,2,", "?,two,"), name="a.arff")


def test_stata(load):
    frame = pd.DataFrame(
        {
            "age": np.array([30, 41, 99], "int16"),
            "zip": ["00123", "", "00124"],
            "seen": pd.to_datetime(["2024-01-02", None, "2024-03-04"]),
            "arm": np.array([1, 2, 3], "int8"),
            "diagnosis": np.array([5, 2, 5], "int8"),
        }
    )
    labels = {"age": {99: "refused"}, "diagnosis": {2: "well", 5: "sick"}}
    buffer = io.BytesIO()
    frame.to_stata(
        buffer,
        write_index=False,
        convert_dates={"seen": "td"},
        value_labels=labels | {"arm": {1: "drug", 2: "drug", 3: "none"}},
        variable_labels={"age": "Age in years"},
    )
    table = load(buffer.getvalue(), name="a.dta")
    assert (list(table.y), list(table.X["age"])) == (["sick", "well", "sick"], [30, 41, 99])
    assert (table.X["zip"].dtype, table.X["zip"].count()) == ("category", 2)
    with pd.read_stata(io.BytesIO(table.reduced(list(frame))), iterator=True) as back:
        original = pd.read_stata(io.BytesIO(buffer.getvalue()), convert_categoricals=False)
        pd.testing.assert_frame_equal(back.read(convert_categoricals=False), original)
        assert (back.value_labels(), back.variable_labels()["age"]) == (labels, "Age in years")


@pytest.mark.parametrize("transpose", [False, True])
def test_a_workbook_keeps_its_cells_and_formats(load, transpose):
    rows = [
        ["zip", "share", "a_x005F_x0020_b", "seen", "code", "note", "diagnosis"],
        [123, 0.125, "#DIV/0!", datetime.datetime(2024, 1, 2), "007", "=1+1", "x"],
        [124, 0.5, 2.5, datetime.datetime(2024, 1, 3, 4, 5), "012", True, None],
        [125, 1, 3, None, "345", " a\nb ", "y"],
    ]
    book = workbook(
        About=[["A note"]], Data=[[], *(zip(*rows, strict=True) if transpose else rows)]
    )
    styles = {123: "00000", 0.125: "0.0%", rows[1][3]: "d mmm yy"}
    for row in book["Data"].rows:
        for cell in row:
            cell.number_format = styles.get(cell.value, cell.number_format)
            cell.data_type = "s" if cell.value == "=1+1" else cell.data_type
    table = load(saved(book), name="a.xlsx", transpose=transpose)
    assert (table.X["seen"][0], list(table.X["code"])) == (rows[1][3], ["007", "345"])
    content = table.reduced(table.columns)
    _, *back = openpyxl.load_workbook(io.BytesIO(content)).active.rows
    assert [[cell.value for cell in row] for row in back] == rows[1:]
    assert [cell.data_type for cell in back[0]] == list("nnedsss")
    assert [back[0][j].number_format for j in (0, 1, 3)] == list(styles.values())
    names = (
        calamine.load_workbook(io.BytesIO(content))
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()[0]
    )
    assert names[2] == table.columns[2] == "a_x0020_b"


def test_a_workbook_keeps_every_digit(load):
    book = workbook(A=[["a", "diagnosis"], [repr(0.1 + 0.2), "x"]])
    book["A"]["A2"].data_type = "n"
    table = load(saved(book), name="a.xlsx")
    assert load(table.reduced(table.columns), name="b.xlsx").X["a"][0] == 0.1 + 0.2


def test_only_formulas_gain_an_apostrophe():
    formulas = ["=1+1", " @SUM(A1)", "+A1", "-2+3", "-cmd|x", "-1+A1", "\t=1"]
    harmless = ["-1.5e-3", "+7", "-", "-1,5 €", "a=b", "-¥300", "-₹1 200", "+/-", "-Inf", "-5 kg"]
    written = as_csv(formulas + harmless, [], ",").decode("utf-8-sig")
    assert next(csv.reader([written])) == [f"'{cell}" for cell in formulas] + harmless


@given(
    cells=st.lists(
        st.text('ab1é,;\t "\r\n', max_size=5).map(lambda text: text.lstrip(" ")),
        min_size=2,
        max_size=5,
    ),
    sep=st.sampled_from(",;\t"),
)
def test_text_is_written_back_cell_for_cell(tmp_path_factory, cells, sep):
    rows = [["a", "b", "y"], *([cell, "1.50", "x"] for cell in cells)]
    path = tmp_path_factory.mktemp("table") / "a.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=sep).writerows(rows)
    table = load_table(path, "y", sep=sep, text="a")
    path.unlink()
    written = pickle.loads(pickle.dumps(table)).reduced(table.columns).decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(written, newline=""), delimiter=sep)) == rows
