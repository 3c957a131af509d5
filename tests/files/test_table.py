from contextlib import suppress
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from pandas.testing import assert_frame_equal

import workbench as wb
from workbench import TableWarning
from workbench.files.table import as_frame

pytestmark = pytest.mark.filterwarnings("ignore::workbench.files.notes.TableWarning")
CLEAN = """\
Id,Day,Region,Price €,units
001,2024-01-05,North,1234.5,1200
002,2024-02-17,South,-87.25,15
003,2024-03-09,North,,34000
004,2024-04-23,North,3.5,7
"""
EXPECTED = pd.DataFrame(
    {
        "Id": ["001", "002", "003", "004"],
        "Day": pd.to_datetime(["2024-01-05", "2024-02-17", "2024-03-09", "2024-04-23"]),
        "Region": ["North", "South", "North", "North"],
        "Price €": [1234.5, -87.25, np.nan, 3.5],
        "units": [1200, 15, 34000, 7],
    }
)
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes and spaces": CLEAN.replace(",", " | "),
    "declared separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Sales, spring\nExported:,2024-05-01\n\n" + CLEAN,
    "padded title": "Sales,,,,\n,,,,\n" + CLEAN,
    "comments": '# a 5" disk, a, b, c, d\n' + CLEAN.replace("003", "# checked\n003"),
    "empty rows and columns": "".join(f",{line},\n\n" for line in CLEAN.splitlines()),
    "total and source": CLEAN + "Total,,,1150.75,35222\n\nSource: the till\n",
    "header again": CLEAN.replace("003", CLEAN.splitlines()[0] + "\n003"),
    "units": CLEAN.replace("001", ",,,EUR,pieces\n001"),
    "fence": f"```csv\n{CLEAN}```\n",
    "case": CLEAN.replace("North,3.5", " NORTH ,3.5"),
    "missing": CLEAN.replace(",,", ",#N/A,"),
    "accounting": CLEAN.replace("1234.5", '"$1,234.50"').replace("-87.25", "($87.25)"),
    "full width": CLEAN.replace("1234.5", "１２３４．５"),
    "month names": CLEAN.replace("2024-01-05", "5 Jan 2024").replace("2024-02-17", "17-Feb-24"),
    "German": """\
Id;Day;Region;Price €;units
001;05.01.2024;North;1.234,50 €;1.200
002;17.02.2024;South;−87,25 €;15
003;09.03.2024;North;-;34.000
004;23.04.2024;North;3,5 €;7
""",
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return wb.read_table(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_equals_the_clean_one(read, way):
    assert_frame_equal(read(SAVED[way]), EXPECTED)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.xlsx", lambda f, p: f.to_excel(p, index=False, startrow=2, startcol=1)),
        ("t.parquet", lambda f, p: f.to_parquet(p)),
        ("t.tsv.gz", lambda f, p: f.to_csv(p, sep="\t", index=False, encoding="utf-16")),
        ("t.json", lambda f, p: f.to_json(p, date_format="iso")),
        ("t.json", lambda f, p: f.to_json(p, orient="split", date_format="iso")),
        ("t.json", lambda f, p: f.to_json(p, orient="index", date_format="iso")),
        ("t.jsonl", lambda f, p: f.to_json(p, orient="records", lines=True, date_format="iso")),
    ],
)
def test_formats(tmp_path, name, write):
    write(EXPECTED, tmp_path / name)
    assert_frame_equal(wb.read_table(tmp_path / name), EXPECTED)


@pytest.mark.parametrize(
    ("content", "option", "value"),
    [
        ("d,x\n01/02/2024,1\n03/04/2024,2\n", {"dayfirst": True}, pd.Timestamp("2024-02-01")),
        ("d;x\n1,234;a\n5,678;b\n", {"decimal": ","}, 1.234),
    ],
)
def test_ambiguity_names_the_argument_that_settles_it(read, content, option, value):
    with pytest.raises(wb.InputError, match=f"'d', row 2.*{next(iter(option))}="):
        read(content)
    assert read(content, **option)["d"][0] == value


def test_what_is_left_out_or_doubtful_is_said(read):
    with pytest.warns(TableWarning, match="row 6, which is a summary"):
        read(CLEAN + "Total,,,1,2\n")
    with pytest.warns(TableWarning, match="because of 'about 7' in row 8"):
        read("x,y\n" + "1,2\n" * 6 + "about 7,3\n")
    with pytest.raises(wb.InputError, match="Row 3 has more cells"):
        read("a,b\n1,2\n3,4,5\n6,7\n")
    with pytest.raises(wb.InputError, match="quotation mark"):
        read('a,b\n1,"x\n2,y\n')


def test_codes_for_missing_are_pointed_out_and_kept(read):
    content = "co,age\n" + "".join(f"{i}.5,{20 + i}\n" for i in range(9)) + "-200,999\n"
    frame = read(content)
    assert frame.iloc[-1].tolist() == [-200, 999]
    assert sum("code for missing" in note for note in frame.attrs["notes"]) == 2
    assert read(content, missing=[-200, 999]).iloc[-1].isna().all()


def test_labels_that_look_missing_or_alike_keep_their_meaning(read):
    frame = read("gene,pain,strand\nAA,none,+\nAa,mild,-\naa,severe,+\n")
    assert frame.to_numpy().tolist() == [
        ["AA", "none", "+"],
        ["Aa", "mild", "-"],
        ["aa", "severe", "+"],
    ]


def test_text_columns_stay_verbatim(read):
    frame = read('n,Text\n1," None "\n2,007\n3,"a\nb"\n', text=["text"])
    assert frame["Text"].tolist() == [" None ", "007", "a\nb"]


def test_narrow_and_headerless_tables(read):
    assert read("x\n1,5\n2,25\n")["x"].tolist() == [1.5, 2.25]
    assert read("1.5,2\n3,4\n").shape == (2, 2)
    assert list(read("name,2020,2021\na,1,2\nb,3,4\n")) == ["name", "2020", "2021"]
    assert list(read("a,a\n1,2\n")) == ["a", "a_2"]
    assert read("share\n12%\n7.5 %\n")["share"].tolist() == [12, 7.5]


def test_excel_formats_that_carry_meaning(tmp_path):
    book = openpyxl.Workbook()
    for row in (["zip", "share", "date"], [501, 0.125, 45296]):
        book.active.append(row)
    book.active["A2"].number_format, book.active["B2"].number_format = "00000", "0.0%"
    book.save(tmp_path / "t.xlsx")
    row = wb.read_table(tmp_path / "t.xlsx").iloc[0]
    assert row.tolist() == ["00501", 12.5, pd.Timestamp("2024-01-05")]


def test_a_large_file_keeps_every_digit(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12_000, 5))).add_prefix("c")
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert_frame_equal(wb.read_table(tmp_path / "t.csv"), frame, check_exact=True)


def test_limits(read):
    with pytest.raises(wb.InputError, match="nested"):
        read('{"a":' * 5000 + "1" + "}" * 5000, "t.json")
    with pytest.raises(wb.InputError, match="20,000 columns"):
        read("a," * 30_000)


def test_as_frame_names_columns_without_touching_the_original():
    frame = pd.DataFrame([[1, 2]])
    assert (list(as_frame(frame)), list(frame)) == (["0", "1"], [0, 1])
    with pytest.raises(wb.InputError, match="not a list"):
        as_frame([1])


PIECES = [
    *',,;\t\n\n\n" #{}[]:',
    "1",
    "1,5",
    "1.234",
    "a",
    "NA",
    "1/2/2024",
    "2024-13-45",
    "$",
    "e9",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(["csv", "csv", "json"]))
def test_any_text_gives_a_table_or_a_clear_error(tmp_path_factory, pieces, suffix):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    path.write_text("".join(pieces))
    with suppress(wb.InputError):
        assert wb.read_table(path).columns.is_unique


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("ion,x\nK,1\nNa,2\nCa,3\nNA,4\n", ["K", "Na", "Ca", None]),
        ("target,x\n,1\nNa,2\n", [None, "Na"]),
        ("target,NA,nan\nNA,1,2\nnan,2,3\nnull,4,5\n", ["NA", "nan", None]),
        ("region,x\nEU,1\nNA,2\nAPAC,3\n", ["EU", "NA", "APAC"]),
        ("sex,x\nF,1\nNA,2\nM,3\n", ["F", None, "M"]),
    ],
)
def test_a_name_that_looks_like_a_gap_stays_a_label(read, content, labels):
    frame = read(content)
    assert [None if pd.isna(cell) else cell for cell in frame.iloc[:, 0]] == labels
    assert frame.attrs["notices"]
    assert "Na" not in set(read(content, missing="Na").iloc[:, 0])


READINGS = "1,83,82,84,66,65,67\n2,78,,75,47,48,49\n3,67,70,68,35,35,36\n"


@pytest.mark.parametrize(
    ("header", "ends"),
    [
        ("Minutes,Control,,,Treated,,\n", ["", "_2", "_3"]),
        ("Minutes,Control,,,Treated\n", ["", "_2", "_3"]),
        ("Plate 4\n2024-05-01\nBy,Ann\n\nMinutes,Control,,,Treated,,\n", ["", "_2", "_3"]),
        ("Minutes,Control,,,Treated,,\n# 37 °C\n", ["", "_2", "_3"]),
        ("Plate 4,,,,,,\n\nMinutes,Control,,,Treated,,\n", ["", "_2", "_3"]),
        ("Minutes,Control,,,Treated,,\n,1,2,3,1,2,3\n", ["_1", "_2", "_3"]),
        (",Control,,,Treated,,\nMinutes,a,b,c,a,b,c\n", ["_a", "_b", "_c"]),
    ],
)
def test_titles_over_replicates_are_a_header(read, header, ends):
    frame = read(header + READINGS)
    assert list(frame) == ["Minutes", *(t + end for t in ("Control", "Treated") for end in ends)]
    assert frame.iloc[:, -1].tolist() == [67, 49, 36]


def test_only_notes_that_could_change_a_result_are_notices(read):
    assert read("a,b\n1,NA\n2,3\n").attrs["notices"] == []
    (notice,) = read("a,b\n1,ND\n2,3\n").attrs["notices"]
    assert notice == "t.csv: In 'b', read as missing: 'ND'."


def test_polars_and_arrow_frames_and_decimals():
    pl = pytest.importorskip("polars")
    frame = pl.from_pandas(EXPECTED).with_columns(pl.col("Price €").cast(pl.Decimal(10, 2)))
    for table in (frame, frame.to_arrow(), frame.to_pandas()):
        assert_frame_equal(as_frame(table), EXPECTED)
    labels = as_frame(frame.with_columns(pl.col("Region").cast(pl.Categorical)))["Region"]
    assert labels.tolist() == EXPECTED["Region"].tolist()
    with pytest.raises(wb.InputError, match=r"collect\(\)"):
        as_frame(frame.lazy())
    assert as_frame(pd.DataFrame({"id": [Decimal(10**20 + 1)]}))["id"][0] == 10**20 + 1


def test_a_column_without_a_name_is_a_notice(read):
    (notice,) = read("Dose,Control,\n1,2,3\n2,3,4\n3,4,5\n").attrs["notices"]
    assert "column_3" in notice


@pytest.mark.parametrize("suffix", [".csv", ".json", ".xlsx", ".parquet"])
def test_accents_written_apart_make_no_new_label(tmp_path, suffix):
    joined, apart = "caf\u00e9", "cafe\u0301"
    table, path = (
        pd.DataFrame({apart: [joined, apart, None], "n": [1, 2, 3]}),
        tmp_path / f"t{suffix}",
    )
    if suffix == ".json":
        table.to_json(path, orient="records")
    else:
        write = {".csv": table.to_csv, ".xlsx": table.to_excel, ".parquet": table.to_parquet}
        write[suffix](path, index=False)
    assert wb.read_table(path)[joined].value_counts().to_dict() == {joined: 2}
    assert wb.read_table(path, text=[apart])[joined].dropna().tolist() == [joined, apart]
