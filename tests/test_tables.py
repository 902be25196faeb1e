"""read_table: a file as people save it equals the clean one, or is refused by its cause."""

import csv
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fslab import read_table
from fslab.tables import formats, load_table, sheet
from fslab.tables import text as text_files

CLEAN = """\
âge,weight,income,city,diagnosis
34,70.5,1234.5,Zürich,sick
51,82.25,22000.75,Paris,well
47,-3.125,310,New York,well
29,,45000.1,Paris,sick
62,66,5100.2,,well
"""
X = pd.DataFrame(
    {
        "âge": [34.0, 51, 47, 29, 62],
        "weight": [70.5, 82.25, -3.125, np.nan, 66],
        "income": [1234.5, 22000.75, 310, 45000.1, 5100.2],
        "city": ["Zürich", "Paris", "New York", "Paris", None],
    }
)
Y = ["sick", "well", "well", "sick", "well"]
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FRAME = X.assign(diagnosis=Y)


@pytest.fixture
def load(tmp_path):
    def load(content, target="diagnosis", name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_table(path, target, **options)

    return load


def assert_clean(table):
    pd.testing.assert_frame_equal(table.X, X, check_column_type=False)
    assert list(table.y) == Y


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if pd.isna(cell) else cell for cell in row])
    return book


def saved(book):
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


ROWS = [list(FRAME.columns), *FRAME.to_numpy().tolist()]
SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "blanks": FRAME.to_csv(sep=" ", na_rep="NA", index=False),
    "blanks and decimal commas": FRAME.to_csv(sep=" ", na_rep="NA", index=False, decimal=","),
    "aligned": FRAME.assign(city=X.city.fillna("NA").map('"{}"'.format)).to_string(index=False),
    "blanks from R": FRAME.to_csv(sep=" ", na_rep="NA", index_label=False),
    "blanks from NumPy": "# " + FRAME.to_csv(sep=" ", na_rep="nan", index=False),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("22000", "22.000").replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("22000", "22\u202f000").replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("22000.75", '"22,000.75"'),
    "currency": CLEAN.replace("22000.75", '"$22,000.75"').replace("310", "$310"),
    "brackets": CLEAN.replace("-3.125", "(3.125)"),
    "minus sign": CLEAN.replace("-3.125", "−3.125"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": GERMAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308").replace("â", "a\u0302"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + GERMAN,
    "title": "Diagnosis, by visit\n\n" + CLEAN,
    "title with commas over semicolons": 'Visits in May, June, July\nby "us\'s" team\n' + GERMAN,
    "title that is the target": "diagnosis,,,,\n,,,,\n" + CLEAN,
    "metadata": "Exported,today\nTarget,diagnosis\n" + CLEAN,
    "groups of columns": "body,,money,place,\n" + CLEAN,
    "units": f"{HEADER}\nyears,kg,EUR,,\n{BODY}",
    "underlined header": f"{HEADER}\n---,------,------,----,---------\n{BODY}",
    "empty rows": "\n" + CLEAN.replace("\n51", "\n\n,,,,\n  \n51") + "\n,,,,\n",
    "padding": CLEAN.replace(",", " , "),
    "question marks": CLEAN.replace(",,", ",?,"),
    "NA": CLEAN.replace(",,", ",NA,"),
    "spreadsheet error": CLEAN.replace("29,", "29,#DIV/0!"),
    "dash": CLEAN.replace("29,", "29,-"),
    "infinity": CLEAN.replace("29,", "29,-inf"),
    "overflow": CLEAN.replace("29,", "29,1e999"),
    "pandas index": FRAME.to_csv(),
    "index saved twice": FRAME.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "index of joined tables": FRAME.set_axis([0, 1, 2, 3, 0]).to_csv(),
    "R row names": FRAME.to_csv(index_label=False),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the body": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "header repeated": CLEAN.replace("\n47", f"\n{HEADER}\n47"),
    "totals and footnote": CLEAN + "Total,215.6,73645,,5\nMean,53,14729,,\nSource: our clinic\n",
    "footnotes with commas": CLEAN + "Source: Smith, 2020\n# exported today, by us\n",
    "blanks below a title": "Visits, 2024\n" + FRAME.to_csv(sep=" ", na_rep="NA", index=False),
    "unnamed sums": CLEAN + "223,215.625,73645.55,,all\n",
    "unlabelled rows": CLEAN + "40,1,2,Paris,\n41,1,2,Paris,?\n",
    "label in other case": CLEAN.replace("York,well", "York,Well."),
    "target in other case": CLEAN.replace("diagnosis", "DIAGNOSIS "),
}


@pytest.mark.parametrize("name", SAME)
def test_equals_the_clean_file(load, name):
    assert_clean(load(SAME[name]))


REFUSED = {
    "is empty": "",
    "no rows of data": HEADER,
    "Did you mean 'diagnose'": CLEAN.replace("diagnosis", "diagnose"),
    "column names missing": BODY,
    "only one column.*sep=": CLEAN.replace(",", ":").replace("New York", "Rome"),
    "Line 3 has 6 cells but the header has 5": CLEAN.replace("22000", "22,000"),
    "Line 4 has 4 cells but the header has 5": CLEAN.replace("310,", ""),
    "quote opened on line 3": CLEAN.replace("Paris,well", 'Paris,"well'),
    "Line 4: column 'income' has '<5'.*missing=": CLEAN.replace("310", "<5"),
    "Line 3: column 'weight' has '82,25'": CLEAN.replace("82.25", '"82,25"'),
    "Line 2: column 'a' has '1.234'.*1.234 or 1234.*decimal=": "a;diagnosis\n1.234;x\n5;y\n",
    "Line 2: column 'a' has '1,234'.*decimal=": 'a,diagnosis\n"1,234",x\n5,y\n',
    "Line 3: column 'a' has '7'.*%": "a,diagnosis\n5%,x\n7,y\n",
    "Several columns are named": CLEAN.replace("city", "diagnosis"),
    "could mean 'Diagnosis', 'DIAGNOSIS'": "Diagnosis,DIAGNOSIS\n1,2\n",
    "empty in every row": "a,b,diagnosis\n1,2,\n3,4,?\n",
    "table.csv is not text": saved(workbook(Data=ROWS)),
    "not text in": b"\x81\x8d\x8f" * 9,
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusal_names_the_cause(load, message):
    with pytest.raises(ValueError, match=message):
        load(REFUSED[message])


def test_options_settle_what_was_refused(load):
    assert list(load("a;diagnosis\n1.234;x\n5;y\n", decimal=",").X["a"]) == [1234, 5]
    assert list(load("a;diagnosis\n1.234;x\n5;y\n", decimal=".").X["a"]) == [1.234, 5]
    censored = CLEAN.replace("310", "<5")
    assert list(load(censored, missing="<5").X["income"].isna()) == [0, 0, 1, 0, 0]
    assert load(censored, text="Income").X["income"][2] == "<5"
    assert "income" not in load(censored, drop=["income"]).X
    assert np.isnan(load(CLEAN, missing=["34"]).X["âge"][0])
    assert list(load("a b diagnosis\n1 2 x\n", sep=" ").X) == ["a", "b"]
    russian = "возраст,diagnosis\n1,да\n2,нет\n".encode("cp1251")
    assert list(load(russian, encoding="cp1251").y) == ["да", "нет"]


def test_a_table_tells_how_it_was_read(load):
    plain, other = load(CLEAN), load(CLEAN, drop="CITY", sep=",")
    assert (plain.reading, other.reading) == ({}, {"sep": ",", "drop": ["city"]})
    assert load(BODY, 5, header=False).reading == {"header": False}
    assert plain.fingerprint == load(CLEAN, "Diagnosis").fingerprint
    changed = [other, load(CLEAN, "city"), load(CLEAN.replace("34", "35"))]
    assert plain.fingerprint not in [table.fingerprint for table in changed]


def test_other_columns_show_the_decimal_mark(load):
    assert load("a;b;diagnosis\n1.234;0,5;x\n").X["a"][0] == 1234
    assert load("a;b;diagnosis\n1.234;0.5;x\n").X["a"][0] == 1.234
    assert load('a,b,diagnosis\n1.234,"1,2",x\n').X["a"][0] == 1.234


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("None Mild None", ["None", "Mild", "None"]),
        ("EU NA APAC", ["EU", "NA", "APAC"]),
        ("yes NA no", ["yes", "no"]),
        ("YES NA NO", ["YES", "NO"]),
        ("AA Aa aa", ["AA", "Aa", "aa"]),
        ("no NO no", ["no", "no", "no"]),
        ("diagnosis other diagnosis", ["diagnosis", "other", "diagnosis"]),
        ("1.0 0 1", [1, 0, 1]),
        ("5% 12.5% 0", [0.05, 0.125, 0]),
        ("1 2 3+ 3+ 1 2 1 1", ["1", "2", "3+", "3+", "1", "2", "1", "1"]),
    ],
)
def test_labels(load, cells, expected):
    text = "a,b,diagnosis\n" + "".join(f"{i},0.5,{cell}\n" for i, cell in enumerate(cells.split()))
    assert list(load(text).y) == expected


def test_a_category_in_the_last_row_is_no_total(load):
    assert len(load("quality,a,diagnosis\naverage,1,x\npoor,2,y\naverage,3,x\n").y) == 3


def test_numbers_as_column_names(load):
    assert list(load("Spectra\n400,402.5,404,diagnosis\n1,2,3,x\n").X) == ["400", "402.5", "404"]


def test_every_column_gets_its_own_name(load):
    table = load("a,a,,a (2),diagnosis\n1,2,3,4,x\n")
    assert table.X.iloc[0].to_dict() == {"a": 1, "a (3)": 2, "column 3": 3, "a (2)": 4}


def test_workbook(load):
    offset = [["Visits"], [], *([None, *row] for row in ROWS)]
    book = workbook(About=[["made by", "our clinic"]], Empty=[], Data=offset)
    assert_clean(load(saved(book), name="table.XLSX"))
    two = saved(workbook(May=ROWS[:3], June=ROWS))
    assert_clean(load(two, name="table.xlsx", sheet="June"))
    with pytest.raises(ValueError, match=r"'May', 'June'.*sheet="):
        load(two, name="table.xlsx")
    with pytest.raises(ValueError, match="Did you mean 'June'"):
        load(two, name="table.xlsx", sheet="Juin e")


def test_a_merged_label_holds_for_its_rows(load):
    book = workbook(Data=ROWS)
    book["Data"].merge_cells("E3:E4")
    assert_clean(load(saved(book), name="table.xlsx"))


def test_parquet(load):
    assert_clean(load(FRAME.set_axis([5, 3, 9, 1, 0]).to_parquet(), name="table.parquet"))


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet"])
def test_a_broken_file_is_refused(load, name):
    with pytest.raises(ValueError, match=f"Cannot read {name}"):
        load(CLEAN, name=name)


def test_limits(load, monkeypatch):
    monkeypatch.setattr(formats, "MAX_CELLS", 20)
    contents = {"a.csv": CLEAN, "a.xlsx": saved(workbook(A=ROWS)), "a.parquet": FRAME.to_parquet()}
    for name, content in contents.items():
        with pytest.raises(ValueError, match="cells, and the limit is 20"):
            load(content, name=name)
    monkeypatch.setattr(formats, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="bytes, and the limit"):
        load(CLEAN * 10)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 2000)
    with pytest.raises(ValueError, match="once unpacked"):
        load(packed.getvalue(), name="a.xlsx")


def test_row_names_are_no_feature(tmp_path):
    FRAME.set_axis(list("vwxyz")).to_csv(tmp_path / "a.csv")
    assert list(read_table(tmp_path / "a.csv", "diagnosis")[0]) == list(X)


def test_a_label_with_only_gaps_is_still_a_row(load):
    assert list(load(CLEAN + ",,,,well\n").y) == [*Y, "well"]


def test_read_table_warns_of_what_it_left_out(tmp_path):
    (tmp_path / "a.csv").write_text(SAME["unlabelled rows"], encoding="utf-8")
    with pytest.warns(UserWarning, match="2 rows with no label.*line 7"):
        features, y = read_table(tmp_path / "a.csv", target="Diagnosis")
    assert (features.shape, y.name) == ((5, 4), "diagnosis")


@settings(max_examples=40, deadline=None)
@given(
    values=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=8),
    word=st.text(",;\t|\"'\n=é", max_size=6),
    dialect=st.sampled_from([",.", "\t.", "\t,", ";,", ";.", "|."]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_is_written_is_read_back(tmp_path_factory, values, word, dialect, quoting):
    frame = pd.DataFrame({"a": values, "b": 0.5, "c": f"x{word}x", "target": "y"})
    path = tmp_path_factory.mktemp("table") / "a.csv"
    frame.to_csv(path, index=False, sep=dialect[0], decimal=dialect[1], quoting=quoting)
    assert load_table(path, "target").X.to_dict("list") == frame.iloc[:, :3].to_dict("list")


def rows_of(frame, **options):
    return frame.to_csv(index=False, **options)


RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "name": [f"N{i}" for i in range(30)],
        "a": RNG.normal(50, 10, 30).round(2),
        "b": RNG.normal(5, 1, 30).round(2),
        "diagnosis": np.arange(30) % 2,
    }
)


@pytest.mark.parametrize("word", ["Max", "Min", "Total", "Mean", "Count", "SD", "Sum (Yi)"])
@pytest.mark.parametrize("labels", [(0, 1), ("sick", "well"), (0.5, 1.25)])
def test_a_last_row_is_data_whatever_its_name(load, word, labels):
    frame = PEOPLE.assign(name=[*PEOPLE.name[:-1], word], diagnosis=labels * 15)
    assert len(load(rows_of(frame)).y) == 30


@pytest.mark.parametrize("statistic", ["sum", "mean", "median", "std", "min", "max", "count"])
def test_a_true_summary_is_no_data(load, statistic):
    summary = PEOPLE.drop(columns="name").agg([statistic]).round(2).assign(name=statistic)
    assert list(load(rows_of(pd.concat([PEOPLE, summary]))).X["name"]) == list(PEOPLE["name"])


def test_totals_that_are_mixed_or_out_of_date_are_no_data(load):
    frame = PEOPLE.assign(diagnosis=PEOPLE["a"] + PEOPLE["b"])
    a, b, y = frame.drop(columns="name").sum()
    for total in (f"{a:.2f},{b / 30:.2f},{y / 30:.2f}", f"{a + 90},{b + 9},{y + 99}", "a lot,,"):
        assert len(load(f"{rows_of(frame)}Total,{total}\n").y) == 30


def test_max_may_have_top_marks_in_everything(load):
    grades = "".join(f"N{i},{i % 5 + 1},{i % 3 + 1},{i % 2}\n" for i in range(20))
    assert len(load(f"name,a,b,diagnosis\n{grades}Max,5,3,1\n").y) == 21


@pytest.mark.parametrize("word", ["total", "max", "average"])
@pytest.mark.parametrize("in_order", [False, True])
def test_a_category_named_like_a_summary_loses_no_row(load, word, in_order):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 2, (90, 3)), columns=["a", "b", "diagnosis"])
    frame.insert(0, "kind", rng.choice(["Partial", "Slight", "Unknown", word], 90))
    assert len(load(rows_of(frame.sort_values("kind") if in_order else frame)).y) == 90


def test_subtotals_are_no_data(load):
    def total(part, name):
        return part.drop(columns="name").agg(["sum"]).round(2).assign(name=name)

    first, second = PEOPLE[:10], PEOPLE[10:]
    parts = [first, total(first, "Subtotal"), second, total(second, "Subtotal")]
    table = load(rows_of(pd.concat([*parts, total(PEOPLE, "Grand total")])))
    assert list(table.X["name"]) == list(PEOPLE["name"])


def test_rows_that_resemble_units_sums_or_notes_are_data(load):
    body = "1,1,sick\n2,1,well\n1,2,sick\n"
    for first in ("<1,<1,rare", "pending,pending,well"):
        with pytest.raises(ValueError, match="Line 2: column 'a'"):
            load(f"a,b,diagnosis\n{first}\n{body}")
    assert len(load(f"a,b,diagnosis\n{body}4,4,well\n").y) == 4
    table = load("id,a,b,diagnosis\nP1,1,2,0.5\nP2,,,\n,,,3.5\nP4,2,1,1.5\nSource: us,,,\n")
    assert list(table.y) == [0.5, 3.5, 1.5]
    assert table.reduced(["id", "diagnosis"]).split()[1:] == b"P1,0.5 P2, ,3.5 P4,1.5".split()


SCORES = pd.DataFrame(RNG.integers(1, 9, (40, 4))).assign(last=np.arange(40) % 2)
VOTES = pd.DataFrame(RNG.choice(["y", "n"], (40, 5)))


RISING = pd.DataFrame({"id": range(1, 31), "arm": ["A", "B"] * 15, "size": np.arange(14, 44)})


@pytest.mark.parametrize("frame", [SCORES, VOTES, PEOPLE, RISING])
def test_a_row_of_data_is_never_the_header(load, frame):
    text = rows_of(frame, header=False)
    for target in ("0", "1", "2", "4", "5", "y", "diagnosis"):
        with pytest.raises(ValueError, match="header=False"):
            load(text, target)
    table = load(text, frame.shape[1], header=False)
    assert list(table.X) == [str(j) for j in range(1, frame.shape[1])]
    assert table.X.to_numpy().tolist() == frame.iloc[:, :-1].to_numpy().tolist()


@pytest.mark.parametrize(
    ("frame", "names"),
    [(SCORES, "0 1 2 3 4"), (SCORES, "1990 2000 2005 2020 2021"), (VOTES, "a b c d y")],
)
def test_names_may_be_spelt_like_values(load, frame, names):
    table = load(rows_of(frame, header=names.split()), names.split()[-1])
    assert list(table.y) == list(frame.iloc[:, -1])


@pytest.mark.parametrize("labels", [("up", "down"), (0, 1), (0.25, 7.5)])
@pytest.mark.parametrize("at", [0, 1, 150])
@pytest.mark.parametrize("corner", ["gene", "", False])
def test_samples_as_columns(load, labels, at, corner):
    genes = pd.DataFrame(RNG.normal(size=(12, 150)).round(2)).add_prefix("g")
    samples = genes.set_axis([f"S{i}" for i in range(12)])
    samples.insert(at, "diagnosis", labels * 6)
    text = "Counts\n" + samples.T.to_csv(index_label=corner)
    with pytest.raises(ValueError, match="transpose=True"):
        load(text)
    table = load(text, transpose=True)
    pd.testing.assert_frame_equal(table.X.iloc[:, 1:], genes)
    assert (list(table.X.iloc[:, 0]), tuple(table.y)) == (list(samples.index), labels * 6)


@pytest.mark.parametrize(
    ("cells", "n_classes"),
    [
        ("Yes yes YES yEs No no", 2),
        ("Y y N n", 2),
        ("Benign benign BENIGN malignant", 2),
        ("AABB AaBb Aabb aabb", 4),
        ("AABB aabb", 2),
        ("hid hId hEd had hAd", 5),
        ("A/A A/a a/a", 3),
        ("5mM 5mm other", 3),
        ("10³ 103 none other", 4),
    ],
)
def test_case_is_ignored_only_where_it_means_nothing(load, cells, n_classes):
    frame = pd.DataFrame({"a": 0.5, "diagnosis": cells.split()})
    assert load(rows_of(frame)).y.nunique() == n_classes
    assert load(frame.to_parquet(), name="a.parquet").y.nunique() == n_classes


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("10³", 1000),
        ("10⁻²", 0.01),
        ("-10^12", -1e12),
        ("2.5×10⁵", 250_000),
        ("3 x 10^-2", 0.03),
        ("\uff11\uff12", 12),
        ("12,34,567", 1_234_567),
    ],
)
def test_numbers_as_people_write_them(load, cell, value):
    assert load(f'a,diagnosis\n"{cell}",x\n7,y\n').X["a"][0] == value


@pytest.mark.parametrize("cell", ["12²", "1½", "①", "10₂", "³"])
def test_raised_and_other_digits_are_not_flattened(load, cell):
    with pytest.raises(ValueError, match="not a number"):
        load(f"a,diagnosis\n{cell},x\n7,y\n8,x\n9,y\n")


def test_points_between_thousands_in_any_format(load):
    rows = [["a", "b", "diagnosis"], ["1.500.000", "2.500", "x"], ["250.000", "900", "y"]]
    text = "\n".join(map(",".join, rows))
    for table in (load(text), load(saved(workbook(A=rows)), name="a.xlsx")):
        assert table.X.to_dict("list") == {"a": [1_500_000, 250_000], "b": [2500, 900]}
    mixed = saved(workbook(A=[*rows, [1.125, 2.375, "x"]]))
    for options in ({}, {"decimal": ","}):
        assert list(load(mixed, name="a.xlsx", **options).X.iloc[2]) == [1.125, 2.375]
    with pytest.raises(ValueError, match="decimal="):
        load('a,diagnosis\n1.234,x\n2.345,y\n"1,5",x\n')


def test_identifiers_stay_exact_and_measurements_stay_numbers(load):
    ids = ["1202301010000000001", "1202301010000000002", "18446744073709551615"]
    frame = pd.DataFrame({"id": ids, "code": ["007", "07", "7"], "hour": ["07", "08", "11"]})
    X = load(rows_of(frame.assign(debt=[3, 20, 10**17], diagnosis="x"))).X
    assert X[["id", "code"]].to_dict("list") == frame[["id", "code"]].to_dict("list")
    assert list(X.dtypes.astype(str)) == ["category", "category", "float64", "float64"]


@pytest.mark.parametrize(
    "text", ['1.5\t\t3\tx\n2\t4\t"y z"\n2\t3\t\tx\n', '1.5  3\tx\n2    4\t"y z"\n2  3\tx\n']
)
def test_tabs_may_be_padding(load, text):
    assert load(text, 3, header=False).X.to_dict("list") == {"1": [1.5, 2, 2], "2": [3, 4, 3]}


def test_a_very_long_cell(load):
    limit, cell = csv.field_size_limit(), "so, " * 40_000 + "on"
    assert load(f'a,diagnosis\n"{cell}",x\n').X["a"][0] == cell
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("order", ["le", "be"])
def test_utf16_in_either_byte_order(load, mark, order):
    assert_clean(load((mark + CLEAN).encode(f"utf-16-{order}"), encoding="utf-16"))


def test_the_size_of_blocks_changes_nothing(load, monkeypatch):
    frame = PEOPLE.assign(name=[f'é,\r\n"{i}"\nz' if i % 4 else "x" for i in range(30)])
    monkeypatch.setattr(formats, "CHUNK", 100)
    monkeypatch.setattr(sheet, "BLOCK", 20)
    monkeypatch.setattr(sheet, "BAND", 50)
    for table in (load(rows_of(frame)), load(frame.T.to_csv(header=False), transpose=True)):
        assert table.X.assign(diagnosis=table.y).to_dict() == frame.to_dict()
    with pytest.raises(ValueError, match="Line 76 has 3 cells"):
        load(rows_of(frame) + "1,2,3\n")


@settings(max_examples=300)
@given(st.lists(st.text('a ,"', max_size=7), min_size=1, max_size=3), st.sampled_from([",", " "]))
def test_the_quick_split_agrees_with_the_csv_module(lines, sep):
    lines = [line.strip() + "\n" for line in lines if line.strip()] or ["a\n"]
    if quick := text_files._split_plain(lines, sep):
        assert quick[0].to_pylist() == list(csv.reader(lines, delimiter=sep, skipinitialspace=True))
