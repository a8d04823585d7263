"""The report, in a real browser where there is one. KCIPT_BROWSER=required forbids the skip."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from kcipt_ci import discover
from kcipt_ci._utils.findings import Finding
from kcipt_ci.api.discovery import record_of
from kcipt_ci.report import export, page, scatter
from tests.helpers import linked, made_up_record

NAMES = ["<script>x()</script>", "</svg><img src=x>", "温度 & $rows", 7]
BROWSER = shutil.which("chromium")
# What a reader does and sees, left in the page for the test to collect.
VISIT = """<script>
const all = query => [...document.querySelectorAll(query)], texts = query => all(query).map(each => each.textContent);
const column = texts("#evidence th").indexOf("pvalue");
const sorted = () => (all("#evidence button")[column].click(), texts(`#evidence td:nth-child(${column + 1})`));
document.body.dataset.seen = JSON.stringify({
  up: sorted(), down: sorted(), cells: texts("#evidence td"), boxes: texts("#graph text"), notes: texts("#warnings li"),
  methods: all("#methods tr").map(row => [...row.cells].map(cell => cell.textContent)),
  plots: all("#evidence a").map(link => all(link.hash + " .points").filter(path => path.getBBox().width > 99).length),
  foreign: all("img, [src], link").length + document.scripts.length - 2,
});
</script>"""


@pytest.mark.skipif(not BROWSER and os.environ.get("KCIPT_BROWSER") != "required", reason="no chromium on PATH")
def test_the_page_in_a_browser(fork, tmp_path):
    found = discover(fork.set_axis(NAMES, axis=1), rng=5, forbidden=[(7, NAMES[2])])
    edges = found.edges.assign(pvalue=[0.02, np.nan, 3e-7])
    record = replace(record_of(found).with_edges(edges), notes=(Finding("unknown", "<b>Look</b>"),))
    export.save(record, path := tmp_path / "report.html", found._study)
    path.write_text(path.read_text("utf-8").replace("</body>", VISIT + "</body>"), "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --dump-dom" + " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search('data-seen="(.*?)"', shown)[1]))
    assert (seen["up"], seen["down"]) == (["3e-07", "0.02", ""], ["0.02", "3e-07", ""])
    assert set(map(str, NAMES)) <= set(seen["cells"]) & set(seen["boxes"]) and not seen["foreign"]
    assert seen["notes"] == ["<b>Look</b>"] and sorted(seen["plots"]) == [1, 2, 2]
    methods = dict(seen["methods"])
    assert methods["seed (rng)"] == "5" and NAMES[2] in methods["forbidden"] and "kcipt_ci 0" in methods["versions"]


def made_up(names, pairs, **columns):
    """Return the report of these arrows, and its table as a dict of columns."""
    data = np.random.default_rng(0).normal(size=(len(names), 100))
    edges = pd.DataFrame(pairs, columns=["source", "target"]).assign(kind="-->", lag=0, **columns)
    rows = SimpleNamespace(values=lambda name, lag: (data[names.index(name)], False), levels=lambda name: None)
    text = page.render(made_up_record(names, edges), "<svg/>", rows).decode()
    header = re.findall("<button>(.*?)</button>", text)
    cells = re.findall("<td.*?>(.*?)</td>", text.partition("</tbody>")[0])
    return text, {name: cells[j :: len(header)] for j, name in enumerate(header)}


def test_levels_are_listed_only_if_there_are_any():
    text, table = made_up(list("abc"), [("a", "b"), ("b", "c")], source_level=["<Yes>", ""], target_level=["", np.nan])
    assert table["source_level"] == ["&lt;Yes&gt;", ""] and "target_level" not in table and "sign refers" in text
    for pairs in ([("a", "b")], []):
        text, table = made_up(list("abc"), pairs, source_level="", target_level="")
        assert list(table) == ["source", "target", "kind"] and "sign refers" not in text


@pytest.mark.parametrize("name", [None, float("nan"), pd.NaT, pd.Timestamp("2020-01-01"), (1, None)], ids=str)
def test_an_odd_name_has_its_cells_and_its_adjusted_plots(name):
    text, table = made_up([1, 2, name], [(1, name), (2, name)])
    assert table["target"] == [str(name)] * 2 and text.count("Less the fit on") == 2


def test_the_adjusted_plot_shows_the_direct_effect(rng):
    z, x, y = rng.normal(size=(3, 2000))
    x = x + 2 * z
    y = 0.3 * y - x + 6 * z
    x[:50] = np.nan
    (across, _), (up, _) = scatter.adjusted((x, False), (y, False), [(z, False)])
    assert np.corrcoef(x[50:], y[50:])[0, 1] > 0.5 and np.polyfit(across, up, 1)[0] == pytest.approx(-1, abs=0.03)


def test_a_plot_rises_where_the_data_do():
    x = np.arange(100.0)
    points = re.findall(r"M(\d+) (\d+)h", scatter.svg((x, False), (np.where(x < 10, np.nan, x), False)))
    assert len(points) == 90 and np.corrcoef(np.array(points, float).T)[0, 1] < -0.99  # an SVG's y runs down


def named_means(svg):
    """Return the names under a plot from left to right, each with the height of the mean that stands above it."""
    plot = ElementTree.fromstring(svg)
    means = {round(float(x)): -float(y) for x, y in re.findall(r"M([\d.]+) ([\d.]+)m", svg)}
    below = [text for text in plot.iter("text") if float(text.get("y")) > 150]
    return {
        text.findtext("title") or text.text: means[min(means, key=lambda x: abs(x - int(text.get("x"))))]
        for text in below
    }


@pytest.mark.parametrize("lag", [0, 1])
@pytest.mark.parametrize(
    ("names", "dtype"),
    [
        (["</text><b>&", "a name that is too long to be shown whole", "温度"], object),
        ([2, 10, 11], "category"),
        (["low", "mid", "high"], pd.CategoricalDtype(["low", "mid", "high"])),
        (["low", "mid", "high"], pd.CategoricalDtype(["none", "low", "mid", "high"], ordered=True)),
    ],
)
def test_a_plot_names_each_level_where_its_rows_are(names, dtype, lag, rng, tmp_path):
    codes = np.r_[2, 0, rng.integers(3, size=198)]
    table = pd.DataFrame({"y": np.roll(codes, lag) + 0.3 * rng.normal(size=200), "g": [names[code] for code in codes]})
    table = table.astype({"g": dtype}).mask(rng.random((200, 2)) < 0.01)
    discover(table, max_lag=lag or None, alpha=0.001).save(tmp_path / "g.html")
    (svg,) = re.findall(
        "<figure>(<svg.*?</svg>)", (tmp_path / "g.html").read_text("utf-8").partition("<h2>Evidence")[2]
    )
    means = named_means(svg)
    assert list(means) == sorted(means, key=means.get) == list(map(str, names))


def test_many_levels_are_named_only_as_far_as_they_fit():
    codes, names = (np.arange(40.0), True), {code: f"level {code}" for code in range(40)}
    texts = list(ElementTree.fromstring(scatter.svg(codes, codes, names, names)).iter("text"))
    for axis, slanted in (("x", True), ("y", False)):
        places = [int(text.get(axis)) for text in texts if ("transform" in text.attrib) == slanted]
        assert len(places) >= 10 and np.abs(np.diff(places)).min() >= 11


def test_the_page_shows_the_series_what_was_removed_and_the_strength_by_lag(rng, tmp_path):
    table = linked(rng, lag=2)[["y", "x"]].rename(columns={"x": "<x>"}) + np.arange(480)[:, None] / 60
    found = discover(table, max_lag=2, alpha=0.001)
    found.save(tmp_path / "g.html")
    text = (tmp_path / "g.html").read_text("utf-8")
    rows = ElementTree.fromstring(re.search('<table id="lags">.*?</table>', text)[0])
    (strength,) = found.evidence.query("source != target").strength
    assert ["<x>", "y", "", f"+{strength:.2f}"] in [["".join(cell.itertext()) for cell in row] for row in rows]
    assert text.index("<h3>y</h3>") < text.index("<h3>&lt;x&gt;</h3>")
    assert "<li>removed a straight trend" in text and text.count("As searched") == 2
    heights = np.array(re.findall(r"[ML]\S+ (\S+)V", re.search('class="fitted" d="(.*?)"', text)[1]), float)
    assert np.corrcoef(heights, np.arange(len(heights)))[0, 1] < -0.999  # a rising line, since y runs down the page
