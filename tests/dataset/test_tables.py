import csv
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from socialrl.errors import UserError
from socialrl.tables import files, numbers, read_result, read_table, select_rows, typed, write_table
from tests.dataset.building import says

LABELS = ["self", "other", "Zoë", "größer", "no one", "a,b", "x;y", 'say "hi"', "£5 – café"]  # noqa: RUF001
ROWS = st.lists(
    st.tuples(
        st.sampled_from(["007", "7", "sub-01"]),
        st.none() | st.sampled_from(LABELS),
        st.none() | st.integers(-99999, 99999).map(lambda n: n / 1000),
        st.integers(-5, 5000),
    ),
    min_size=1,
    max_size=30,
).map(lambda rows: [*rows, ("1", "self", 0.25, 0)])
HEADER = ["participant_id", "agent", "rt", "points"]
STYLES = st.fixed_dictionaries(
    {
        "separator": st.sampled_from("\t,;"),
        "decimal": st.sampled_from(".,"),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252", "xlsx"]),
        "newline": st.sampled_from(["\n", "\r\n", "\r"]),
        "missing": st.sampled_from(["n/a", "NA", "NaN", ""]),
        "title": st.sampled_from([[], [["Study 2, wave 1"]], [["Export", "", "", ""], []]]),
        "blank": st.sampled_from([[], [[]], [["", "", "", ""]]]),
        "pad": st.sampled_from(["", " "]),
        "case": st.sampled_from([str.lower, str.upper, str.title]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)


def save(rows, style, folder):
    def cell(value):
        if isinstance(value, float):
            value = str(value).replace(".", style["decimal"])
        return f"{style['pad']}{style['missing'] if value is None else value}{style['pad']}"

    body = [[cell(value) for value in row] for row in rows]
    header = [cell(style["case"](name)) for name in HEADER]
    lines = [*style["title"], header, body[0], *style["blank"], *body[1:], *style["blank"]]
    if style["encoding"] == "xlsx":
        book = openpyxl.Workbook()
        for line in lines:
            book.active.append(line)
        book.save(folder / "table.xlsx")
        return folder / "table.xlsx"
    text = io.StringIO()
    options = {"lineterminator": style["newline"], "quoting": style["quoting"]}
    csv.writer(text, delimiter=style["separator"], **options).writerows(lines)
    (folder / "table.csv").write_bytes(text.getvalue().encode(style["encoding"]))
    return folder / "table.csv"


@settings(max_examples=250)
@given(ROWS, STYLES)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, rows, style):
    table = typed(read_table(save(rows, style, tmp_path)))
    assert list(table.columns) == HEADER
    assert [tuple(None if pd.isna(c) else c for c in row) for row in table.to_numpy()] == rows


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def test_rows_are_numbered_as_in_a_spreadsheet(read):
    table = read('Title\n\na,b\n1,"two\nlines"\n\nx,3\n')
    assert list(table.index) == [4, 6]
    with pytest.raises(UserError, match=r"t\.csv, row 6, column 'a': 'x' is not a number"):
        numbers(table, "a", "t.csv")


def test_labels_differing_in_case_are_one_but_genotypes_are_not(read):
    table = read("agent,gene\nSelf,AA\nself,Aa\nself ,aa\n")
    assert list(table["agent"]) == ["self"] * 3
    assert list(table["gene"]) == ["AA", "Aa", "aa"]
    assert list(select_rows(table, "gene == 'aa'")) == [False, False, True]


@pytest.mark.parametrize(
    "content, expected",
    [
        ("rt;n\n1,234;1\n", 1.234),
        ("rt\tp\n1,234\t0,5\n", 1.234),
        ('rt,n\n"1,25",1\n', 1.25),
        ("rt,n\n\u22121.5e1,1\n", -15),
        ("rt,n\nTRUE,1\n", 1),
        ("rt,n\n1\xa0500,1\n", 1500),
        ('rt,n\n"1,003.125",1\n', 1003.125),
        ("rt;n\n1.003,125;0,5\n", 1003.125),
    ],
)
def test_numbers_as_people_write_them(read, content, expected):
    assert numbers(read(content), "rt", "t").iloc[0] == expected


@pytest.mark.parametrize(
    "content, cause",
    [
        ('rt,n\n"1,234",1\n987,2\n', "decimals or thousands"),
        ("rt;p\n1.234;0,5\n", "may mark thousands"),
        ("rt,n\n1_2,1\n", "not a number"),
        ("rt,n\ninf,1\n", "not a number"),
        ("rt,n,m\n1,2,3\n1,5,2,3\n", "row 3: has 4 cells"),
        ("rt,n,m\n1,2,3\n1,2", "row 3: has 2 cells"),
        ('rt,n\n1,"open\n2,3\n', "quotation mark"),
        ("rt,RT\n1,2\n", "'rt' twice"),
        ("\n\n", "empty"),
        (b"\x1f\x8b\x08\0\0\0\0\0\x81\x8d\x90", "not a text table"),
        ("/annex/objects/MD5E-s1--ab.tsv\n", "datalad get"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(UserError) as raised:
        numbers(read(content), "rt", "t.csv")
    says(str(raised.value), "t.csv", cause)


@pytest.mark.parametrize(
    "content",
    [
        "  1.5e+00   -2\n  3.0e+00    4\n",
        "1.5\t-2\t\n3\t4\t\n",
        "1.5,-2\n3,4",
        "1,5;-2\n3;4",
        "1,5 -2,0\n3,0 4,0\n",
        "1,5\t-2\n3\t4\n",
    ],
)
def test_headerless_matrices(read, content):
    assert typed(read(content, header=False)).to_numpy().tolist() == [[1.5, -2], [3, 4]]


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in (["id", "rt", "ok"], ["007", 0.1 + 0.2, True], ["008"]):
        book.active.append(row)
    book.create_sheet("empty")
    book.save(path)
    table = read_table(path)
    assert list(table["id"]) == ["007", "008"]
    np.testing.assert_allclose(numbers(table, "rt", path), [0.3, np.nan])
    book.create_sheet("wave 2").append(["id"])
    book.save(path)
    with pytest.raises(UserError, match="several sheets"):
        read_table(path)
    path.write_text("id,rt\n")
    with pytest.raises(UserError, match="not a readable workbook"):
        read_table(path)


def test_limits(tmp_path, read, monkeypatch):
    with pytest.raises(UserError, match="10,000 columns"):
        read("a," * 10_001)
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(UserError, match="bytes at most"):
        read_table(tmp_path / "huge.csv")
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 20_000)
    with pytest.raises(UserError, match="bytes at most"):
        read_table(tmp_path / "t.xlsx")
    monkeypatch.setattr(files, "MAX_CELLS", 100)
    with pytest.raises(UserError, match="100 cells"):
        read("a,b\n" * 60)


@pytest.mark.parametrize("convert", [lambda table: table, typed])
@pytest.mark.parametrize(
    "condition, rows",
    [
        ("Phase != 'PRACTICE'", [3, 4, 5]),
        ("phase == 'n/a'", [5]),
        ("key.rt > 0.5", [3]),
        ("0 < key.rt <= 0.5", [2, 5]),
        ("`block no` == 1 & phase == 'main' | key.rt == 0.1", [3, 5]),
        ("`block no` in [2, '3'] and not class", [4]),
        ("phase not in ('main', 'a & b')", [2, 5]),
        ("class == True", [2, 3, 5]),
        ("abs(-key.rt * 2) >= 1", [2, 3]),
        ("`block no` == class", [2, 3]),
    ],
)
def test_conditions(read, convert, condition, rows):
    table = read(
        "phase,key.rt,block no,class\n"
        "practice,.5,1,true\nMain,2,1.0,true\nmain,,2,false\n,.1,3,true"
    )
    assert list(table.index[select_rows(convert(table), condition)]) == rows


@pytest.mark.parametrize(
    "condition, cause",
    [
        ("phaes == 'a'", "Did you mean 'phase'"),
        ("phase == practice", "needs 'quotes'"),
        ("phase = 'a'", "=="),
        ("phase > 1", "not a number"),
        ("phase.lower() == 'a'", "Use column names"),
        ("2 ** 9 ** 9", "Use column names"),
        ("1" + "0" * 400, "too large"),
        ("(" * 900 + "1" + ")" * 900, "Use column names"),
        ("1" + "+1" * 990, "nested too deeply"),
    ],
)
def test_faulty_conditions(read, condition, cause):
    with pytest.raises(UserError, match=cause):
        select_rows(read("phase,n\nmain,1\n"), condition)


TEXT = st.text("ab=+-@' \t\n\"é", max_size=5).map(lambda text: text + "x")


@given(st.lists(st.tuples(TEXT, st.floats(allow_infinity=False), st.booleans()), min_size=1))
def test_results_come_back_exactly_and_hold_no_formula(tmp_path, rows):
    frame = pd.DataFrame(rows, columns=["=label", "value", "flag"]).assign(participant_id="007")
    write_table(frame, tmp_path / "r.tsv")
    pd.testing.assert_frame_equal(read_result(tmp_path / "r.tsv"), frame, check_exact=True)
    with (tmp_path / "r.tsv").open(newline="") as file:
        assert not any(row[0].lstrip()[0] in "=+-@" for row in csv.reader(file, delimiter="\t"))
