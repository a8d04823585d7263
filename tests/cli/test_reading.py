"""Files that could be misread in silence give the clean table, or a message that names the cause."""

import gzip
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlwt

from kcipt_ci import KCIPTWarning, Oracle
from kcipt_ci.cli import commands, main, reading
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


def test_a_console_that_cannot_spell_a_name(table, monkeypatch):
    table.rename(columns={"a": "größe"}).to_csv("t.csv", index=False)
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert main(["discover", "t.csv", "-o", "g.csv"]) == 0
    assert rb"gr\xf6\xdfe" in console.buffer.getvalue() and "größe" in Path("g.csv").read_text("utf-8")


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
