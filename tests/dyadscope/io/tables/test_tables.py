import math
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import xlsxwriter
from coding_files import write_workbook
from hypothesis import given
from hypothesis import strategies as st

from dyadscope import limits
from dyadscope.errors import InputError
from dyadscope.io.numerals import parse_clock
from dyadscope.io.tables import read_table, reading, write_csv

CLEAN = "id,time_s,note\n007,1.5,José\nNA,,\n12,1200.25,b\n"
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": CLEAN.replace("\n", "\r").encode(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "quoted decimal commas": 'id,time_s,note\n007,"1,5",José\nNA,,\n12,"1.200,25",b\n'.encode(),
    "thousands": CLEAN.replace("1200.25", '"1,200.25"').encode(),
    "title": ("My study; wave 2\n\n" + CLEAN).encode(),
    "title of two lines": ('"My\nstudy",,\n' + CLEAN).encode(),
    "case and spaces": CLEAN.replace("id,time_s", " ID , Time (s)").replace(",1", ", 1").encode(),
    "spaces before quotes": CLEAN.replace(",José", ', "José"').encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n").encode(),
    "rows of spaces": CLEAN.replace("\n", "\n  ,\t,   \n").encode(),
    "trailing separators": CLEAN.replace("\n", ",\n").encode(),
    "ragged": CLEAN.replace("NA,,", "NA").replace(",b", ",b,,").encode(),
    "no last line end": CLEAN.strip().encode(),
}


def table_of(tmp_path, content, *headers):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, *headers)


def assert_clean(table):
    assert table.texts("id") == ["007", "NA", "12"]
    assert table.texts("note") == ["José", "", "b"]
    np.testing.assert_array_equal(table.numbers("time_s"), [1.5, math.nan, 1200.25])


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    assert_clean(table_of(tmp_path, SAVED[form], ["id", "time_s"]))


def test_a_workbook_reads_as_its_text_would(tmp_path):
    rows = [
        [],
        ["", "Title"],
        ["", "id", "time_s", "note"],
        ["", "007", 1.5, "José"],
        ["", "NA"],
        ["", 12, 1200.25, "b"],
    ]
    table = read_table(write_workbook(tmp_path / "a.xlsx", notes=[["nothing"]], empty=[], data=rows), ["id"])
    assert_clean(table)
    assert table.place(0).endswith("sheet data, row 4")


def test_a_character_across_the_end_of_the_head_is_kept(tmp_path):
    for padding in range(4):
        rows = reading.HEAD_BYTES // 5
        table = table_of(tmp_path, "a" + "\n" * (1 + padding) + "é€\n" * rows, ["a"])
        assert table.categories("a")[0] == ["é€"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("title\n\na,b\n1,2\n\nx,3\n", "row 6: a is 'x'"),
        ("a,b\ninf,2\n", "row 2: a is 'inf'"),
        ("a\tb\n1,234\t2\n", "decimals or thousands"),
        ("a\tb\n998\t0,5\n1.003\t2\n", "row 3: a is '1.003', where '.' could mark decimals or thousands"),
        ('a,b\n1.003,"0,5"\n', "decimals or thousands"),
        ("a;b\n1,5;1\n2.5;2\n", "row 3: a is '2.5'"),
        ("a,b\n1,5,2\n", "row 2: there are more cells"),
        ('a,b\n1,"open\n2,x\n', "row 2: a quote in b is not closed"),
        ('a,b\n1,"\n2,"\n', "row 2: a quote in b is not closed"),
        ("a,b,a\n1,2,3\n", "two columns are named 'a'"),
        ("a,bb\n1,2\n", "no column 'b'. Did you mean 'bb'?"),
        ("", "is empty"),
        (b"\x89PNG\0\0\x81\x8d", "not a text file"),
    ],
)
def test_a_bad_table_names_its_place_and_cause(tmp_path, content, words):
    with pytest.raises(InputError, match=r"table\.csv") as error:
        table_of(tmp_path, content, ["a", "b"]).numbers("a")
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("a\tb\n1,234\t0,5\n", 1.234),
        ("a\tb\n1,234\t0.5\n", 1234),
        ("a;b\n1,234;2\n", 1.234),
        ("a,b\n1.234,2\n", 1.234),
        ("a\tb\n1.234\t2\n", 1.234),
        ("a\tb\tc\n1.234\t1,2\t0.5\n", 1.234),
    ],
)
def test_other_cells_or_the_separator_settle_a_doubtful_mark(tmp_path, content, value):
    assert table_of(tmp_path, content, ["a"]).numbers("a").tolist() == [value]


@pytest.mark.parametrize("separator", ";\t")
def test_points_in_milliseconds_may_group_thousands(tmp_path, separator):
    table = table_of(tmp_path, "a;b\n28.846;157.944\n".replace(";", separator), ["a"])
    assert table.seconds("a", "s").tolist() == [28.846]
    with pytest.raises(InputError, match="decimals or thousands"):
        table.seconds("a", "ms")


def test_times_may_be_clock_readings_but_a_unit_is_never_guessed(tmp_path):
    table = table_of(tmp_path, "clock,bare\n0:01:30.5,1500\n00:00:02:250,1\n1:05.5,2\n", ["clock"])
    assert table.seconds("clock", None).tolist() == [90.5, 2.25, 65.5]
    assert table.seconds("bare", "ms").tolist() == [1.5, 0.001, 0.002]
    with pytest.raises(InputError, match="which unit"):
        table.seconds("bare", None)


TEXT = st.text(st.sampled_from("=+-@'\",;\t\n aé07."), max_size=8).filter(lambda text: text == text.strip())
# A line within a cell that holds a whole row's separators is refused: ditto marks swallow rows in that way.
TEXT = TEXT.filter(lambda text: text.partition("\n")[2].count(",") < 2)


@given(st.lists(st.tuples(TEXT, st.floats(allow_infinity=False)), max_size=6))
def test_what_is_written_reads_back_unchanged(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_csv(path, ["row", "text", "number"], [(index, *row) for index, row in enumerate(rows)])
    table = read_table(path, ["row"])
    assert table.texts("text") == [text for text, _ in rows]
    np.testing.assert_array_equal(table.numbers("number"), [number for _, number in rows])


def test_a_carriage_return_cannot_start_a_row(tmp_path):
    write_csv(tmp_path / "a.csv", ["a", "b"], [["x\r=1+1", 1]])
    assert read_table(tmp_path / "a.csv", ["a"]).texts("a") == ["x\n=1+1"]


@pytest.mark.parametrize("keep", [None, ["a"]])
def test_an_open_quote_is_found_far_down_and_in_a_column_that_is_not_kept(tmp_path, keep):
    rows = reading.HEAD_BYTES // 3
    (tmp_path / "a.csv").write_text("a,b\n" + "1,x\n" * rows + '2,"open\n3,x\n')
    with pytest.raises(InputError, match=f"row {rows + 2}: a quote in b is not closed"):
        read_table(tmp_path / "a.csv", ["a"], keep=keep)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=4),
    st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("\xa0", ","), ("'", ".")]),
    st.sampled_from(",;\t"),
)
def test_numbers_read_back_in_any_countrys_spelling(tmp_path_factory, hundredths, marks, separator):
    spelling = dict(zip(b",.", marks, strict=True))
    rows = [f'"{number / 100:,.2f}"{separator}x'.rsplit('"', 1) for number in hundredths]
    text = "\n".join([f"a{separator}b", *(f'{cell.translate(spelling)}"{rest}' for cell, rest in rows)])
    table = table_of(tmp_path_factory.getbasetemp(), text, ["a", "b"])
    assert table.numbers("a").tolist() == [number / 100 for number in hundredths]


@given(st.integers(0, 10**8), st.sampled_from(".,:"))
def test_clock_readings_read_back(milliseconds, mark):
    minutes, rest = divmod(milliseconds, 60_000)
    text = f"{minutes // 60}:{minutes % 60:02}:{rest // 1000:02}{mark}{rest % 1000:03}"
    assert parse_clock(text) == milliseconds / 1000


def test_taken_rows_keep_their_order_and_places(tmp_path):
    table = table_of(tmp_path, "a\nw\nx\ny\nz\n", ["a"])
    taken = table.take(np.array([3, 1]))
    assert (taken.texts("a"), taken.lines.tolist(), len(table.take(np.empty(0, int)))) == (
        ["z", "x"],
        [5, 3],
        0,
    )


def test_text_with_a_workbooks_suffix_is_text(tmp_path):
    (tmp_path / "a.xls").write_text(CLEAN.replace(",", "\t"))
    assert_clean(read_table(tmp_path / "a.xls", ["id"]))


def test_written_text_is_no_formula(tmp_path):
    write_csv(tmp_path / "a.csv", ["=a"], [["=1+1"], ["@x"], ["-1+2"], ["-1"], [-1.5], ["a;=1"], ["a;'=1"]])
    written = ["'=a", "'=1+1", "'@x", "'-1+2", "-1", "-1.5", "a;'=1", "a;''=1"]
    assert (tmp_path / "a.csv").read_text().split() == written
    assert read_table(tmp_path / "a.csv", ["=a"]).texts("=a")[-2:] == ["a;=1", "a;'=1"]


def test_a_workbook_that_would_fill_memory_is_refused(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match=r"far\.xlsx.*Cell limit exceeded"):
        read_table(tmp_path / "far.xlsx", ["a"])
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2 << 20))
    with pytest.raises(InputError, match="limit of 1 MB"):
        read_table(tmp_path / "bomb.xlsx", ["a"])


def test_reading_and_printing_do_not_import_pandas(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN + ",,\n")
    program = """
import pathlib, sys, numpy
from dyadscope.io.tables import print_numbers, read_table
table = read_table(pathlib.Path("a.csv"), ["id"]).take(numpy.array([1, 0]))
print_numbers(["id", "t"], [(table.texts("id")[0], [table.numbers("time_s")])])
assert "pandas" not in sys.modules
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed == "id,t\nNA,\nNA,1.5\n"
