"""Files that could be misread in silence give the clean table, or a message that names the cause."""

import gzip
import io
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlwt
from pyarrow import parquet

from kcipt_ci import KCIPTWarning, Oracle
from kcipt_ci.cli import commands, main, missing, reading
from kcipt_ci.data.encoding import as_table
from kcipt_ci.detect import artefacts
from kcipt_ci.record.reading import Layout
from kcipt_ci.report import destination


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table(chain):
    frame = (chain[:120] + 10).round(3).assign(region=np.resize(["EU", "AS", "SA"], 120))
    frame.to_csv("t.csv", index=False)
    return frame.set_axis(pd.RangeIndex(1, 121))


def read(name="t.csv", **layout):
    return reading.read(Path(name), Layout(**layout))


def edit(changes):
    lines = Path("t.csv").read_text().splitlines()
    Path("t.csv").write_text("\n".join(changes.get(i, str)(line) for i, line in enumerate(lines)))


@pytest.mark.parametrize(
    ("code", "kind"), [("-999", "int64"), ("-999", "float64"), ("-999.9", "float32"), ("9.97e36", "float32")]
)
def test_missing_numbers_in_parquet(table, code, kind):
    table.assign(a=table.a.mask(table.index < 4, float(code)).astype(kind)).to_parquet("t.parquet")
    assert read("t.parquet", missing=[code]).a.isna().tolist() == [True] * 3 + [False] * 117


@pytest.mark.parametrize("codes", [[-999], [9.97e36], [-9999, -999, 1e20], [99], [-999.9], [-3.4e38]])
def test_a_code_for_missing_draws_a_warning(table, codes):
    table.loc[1 : len(codes), "b"] = codes
    with pytest.warns(KCIPTWarning, match="far outside the others in 'b'") as caught:
        Oracle(table)
    assert [float(str(each.message).split()[2]) for each in caught] == codes


def test_ordinary_columns_draw_none(rng):
    for _ in range(50):
        z = rng.normal(size=(4, 30))
        columns = [
            *z,
            *np.sign(z),
            *(z > 1),
            z[0] / z[1],
            np.exp(5 * z[2]),
            10 ** (-99 * z[3] ** 2),
            np.arange(70, 100),
        ]
        frame = pd.DataFrame(np.column_stack([*columns, z[0] * 1e160, z[1] * 1e-170, (z[2] * 9).round()]))
        assert not list(artefacts.find(frame, as_table(frame)))


def test_a_row_of_totals(table):
    with open("t.csv", "a") as file:
        print(*table.iloc[:, :3].sum().round(1), "", sep=",", file=file)
    with pytest.warns(KCIPTWarning, match="last row, 121, looks like a row of totals"):
        Oracle(read())
    with open("t.csv", "a") as file:
        file.write("\n,,,\nSource: a survey\n")
    assert read(skip_footer=2).equals(table)


@pytest.mark.parametrize(("sep", "end"), [(",", "\n"), (",", ",\n"), (" ", "\n")])
def test_a_short_row_is_refused_and_an_empty_cell_is_not(table, sep, end):
    table.loc[3, "region"] = None
    table.to_csv("t.csv", index=False, sep=sep, na_rep="" if sep == "," else "null")
    Path("t.csv").write_text(Path("t.csv").read_text().replace("\n", end))
    edit({1: lambda line: "\n" + line})
    assert read(sep=sep).equals(table)
    edit({8: lambda line: line.split(sep, 1)[1]})
    with pytest.raises(ValueError, match="too few fields in 1 row: line 9 has"):
        read(sep=sep)


def test_stray_quotes(table):
    edit({10: lambda line: line[:-2] + '"' + line[-2:]})
    with pytest.raises(ValueError, match=r"never closed.*--no-quotes"):
        read()
    edit({50: lambda line: line + '"'})
    with pytest.raises(ValueError, match=r"stray quote in row 10 .* joins 41 rows"):
        read()
    assert read(no_quotes=True).a.equals(table.a)
    table.loc[5, "region"] = "two,\nlines"
    table.to_csv("t.csv", index=False)
    assert read().equals(table)


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_north_america(table, name):
    table = table.replace("SA", "NA").assign(a=np.resize([1, 2, np.nan], 120))
    (table.to_csv if name == "t.csv" else table.to_excel)(name, index=False, na_rep="NA")
    assert read(name, categorical=["region", "a"]).equals(table)
    assert read(name, categorical=["region"], missing=["NA"]).region.count() == 80
    with pytest.warns(KCIPTWarning, match="'NA' in 40 rows of column 'region'.*--categorical"):
        read(name)


@pytest.mark.parametrize("name", ["t.xlsx", "t.ods"])
def test_a_second_sheet(table, name):
    with pd.ExcelWriter(name) as book:
        table[:20].to_excel(book, sheet_name="May", index=False)
        table[:30].to_excel(book, sheet_name="June", index=False)
    with pytest.warns(KCIPTWarning, match="'May', was read, and not 'June'"):
        assert read(name).equals(table[:20])
    assert read(name, sheet="June").equals(table[:30])
    with pytest.raises(ValueError, match="has 'May', 'June'"):
        read(name, sheet="July")
    table[["a"]].to_excel(name, index=False)
    with pytest.raises(ValueError, match=r"one column.*--sheet"):
        read(name)


def test_an_xls_with_text_under_self_and_under_a_year(table):
    book, table = xlwt.Workbook(), table.assign(more=table.region)
    sheet = book.add_sheet("data")
    for (i, j), cell in np.ndenumerate(np.vstack([np.array(["a", "b", "c", "self", 2020], object), table])):
        sheet.write(i, j, cell)
    book.save("t.xls")
    assert read("t.xls").equals(table.set_axis(["a", "b", "c", "self", "2020"], axis=1))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.csv.zip", "t.parquet", "t.xlsx"])
def test_a_truncated_file(table, name):
    getattr(table, {"t.parquet": "to_parquet", "t.xlsx": "to_excel"}.get(name, "to_csv"))(name, index=False)
    assert read(name).equals(table)
    Path(name).write_bytes(Path(name).read_bytes()[:500])
    with pytest.raises(ValueError, match=f"{name} is .*(cut short|damaged)"):
        read(name)


def test_compressed_tabs(table):
    Path("t.tsv.gz").write_bytes(gzip.compress(table.to_csv(sep="\t", index=False).encode()))
    assert read("t.tsv.gz").equals(table)


@pytest.mark.parametrize("cell", [[1, 2], {"k": 1}])
@pytest.mark.parametrize("flags", [[], ["--missing", "-999"], ["--max-lag", "1"]])
def test_a_nested_column(table, capsys, cell, flags):
    table[["a", "b"]].assign(tags=[cell] * 120).to_parquet("t.parquet")
    assert main(["discover", "t.parquet", *flags]) == 2
    assert "'tags' holds lists or records" in capsys.readouterr().err
    assert main(["discover", "t.parquet", "--drop", "tags", *flags]) == 0


def test_durations_backed_by_arrow():
    column = pd.Series([*range(0, 15000, 1500), None], dtype=pd.ArrowDtype(pa.duration("ms")))
    np.testing.assert_array_equal(as_table(column.to_frame()).values[0], [*np.arange(10) * 1.5, np.nan])


def test_redirected_output_is_utf_8(table, monkeypatch):
    table.rename(columns={"a": "größe"}).assign(年龄=1).to_csv("t.csv", index=False)
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["discover", "t.csv", "-o", "g.csv"]) == 0
    assert "größe".encode() in sys.stdout.buffer.getvalue() and "年龄".encode() in sys.stderr.buffer.getvalue()
    assert "größe" in Path("g.csv").read_text("utf-8")


@pytest.mark.filterwarnings("error")
def test_another_librarys_deprecations_are_not_printed(table, monkeypatch, capsys):
    table.to_excel("t.xlsx", index=False)
    assert read("t.xlsx").equals(table)
    for category in (DeprecationWarning, FutureWarning):
        monkeypatch.setattr(commands.outputs, "deliver", lambda *_, kind=category: warnings.warn("old", kind, 1))
        assert main(["discover", "t.xlsx"]) == 0 and not capsys.readouterr().err


@pytest.mark.parametrize("first", [2**60, -(2**60), 2**63 + 5, 2**70])
@pytest.mark.parametrize("gap", [None, "*", -999, "neighbour"])
@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_long_ids_with_gaps_stay_exact(name, gap, first):
    ids, gap = [first + k for k in (1, 2, 3)], first if gap == "neighbour" else gap
    cells = [*ids, None if gap == "*" and name == "t.parquet" else gap]
    if name == "t.parquet":
        kind = pa.int64() if abs(first) < 2**63 else pa.uint64() if first < 2**64 and gap != -999 else None
        parquet.write_table(pa.table({"id": pa.array(cells, kind or pa.decimal128(38)), "x": range(4)}), name)
    else:  # a workbook can hold so many digits only as text
        frame = pd.DataFrame({"id": ["" if cell is None else str(cell) for cell in cells], "x": range(4)})
        (frame.to_csv if name == "t.csv" else frame.to_excel)(name, index=False)
    found = read(name, missing=[] if gap is None else [str(gap)]).id
    assert found[:3].tolist() == ids and found.isna().tolist() == [False, False, False, True]


def test_a_blank_row_does_not_round_times_in_nanoseconds():
    times = [1_700_000_000_000_000_001 + 10 * k for k in range(3)]
    Path("t.csv").write_text("t;x\n" + "".join(f"{time:_};0,5\n" for time in times).replace("_", ".") + ";\n")
    assert read(sep=";", decimal=",", thousands=".").t.tolist() == times


def test_parquet_keeps_the_kinds_of_pandas_and_polars(table):
    table = table.assign(
        site=pd.Categorical(np.resize([30, 7, 12], 120)), month=pd.period_range("2000-01", periods=120)
    )
    table.to_parquet("t.parquet", index=False)
    pd.testing.assert_frame_equal(read("t.parquet"), table)
    grades = pl.Series(["high", None, "low"], dtype=pl.Enum(["low", "high"]))
    pl.DataFrame({"grade": grades, "site": pl.Series(["b", "a", "b"], dtype=pl.Categorical)}).write_parquet("t.parquet")
    found = read("t.parquet")
    assert found.grade.cat.ordered and found.grade.cat.codes.tolist() == [1, -1, 0] and not found.site.cat.ordered


def test_digits_of_any_script_are_no_words():
    Path("t.csv").write_text("a;b\n١.٥;1\n٢.٥;2\n", "utf-8")
    assert not missing.is_words(read(sep=";").a)
    with pytest.raises(ValueError, match="though the decimal mark is ','"):
        read(sep=";", decimal=",")


def test_one_failed_output_costs_no_other(table, monkeypatch, capsys):
    write = destination.write
    monkeypatch.setattr(
        destination, "write", lambda path, data: write(Path("gone", path) if path.stem == "a" else path, data)
    )
    assert main(["discover", "t.csv", "-o", "a.dot", "-o", "b.dot"]) == 2
    out, err = capsys.readouterr()
    assert "120 rows" in out and "a.dot" in err and Path("b.dot").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Out of memory"),
        (["-o", "g.json", "--cache-path", "./g.json"], "overwrite the cache"),
        (["-o", "folder.json"], "it is a folder"),
        (["--unrolled"], "needs a time series"),
    ],
)
def test_outputs_are_checked_before_the_search(table, monkeypatch, capsys, flags, message):
    Path("folder.json").mkdir()
    monkeypatch.setattr(commands, "discover", lambda *_, **__: np.empty(2**62, bool))
    assert main(["discover", "t.csv", *flags]) == 2 and message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.csv.zip", "t.csv.tar.gz"])
def test_a_short_row_in_a_compressed_file(name):
    lines = pd.Series(["a;b;c", "1;2;3", " ", '4;"é', 'f";', "7;8"])
    lines.to_csv(name, index=False, header=False, quotechar="'", encoding="cp1252")
    with pytest.raises(ValueError, match="too few fields in 1 row: line 6 has 2"):
        read(name, sep=";", encoding="cp1252")


@pytest.mark.parametrize("time", ["Unnamed: 0", ""])
@pytest.mark.parametrize(("name", "writer"), [("t.csv", "to_csv"), ("t.xlsx", "to_excel"), ("t.parquet", "to_parquet")])
def test_a_nameless_index_of_dates(chain, capsys, name, writer, time):
    getattr(chain.set_axis(pd.date_range("2020-01-01", periods=301).delete(100)), writer)(name)
    command = ["discover", name, "--max-lag", "1", "--max-depth", "0"]
    for more in ([], ["--columns", "a", "b"]):
        assert main([*command, "--time", time, *more]) == 0
        out, err = capsys.readouterr()
        assert "298 rows" in out and f"Time column {time!r} has 1 gap." in err
    if name != "t.parquet":  # there the index stays an index, and is the time by default
        assert main(command) == 2 and "--time 'Unnamed: 0'" in capsys.readouterr().err
