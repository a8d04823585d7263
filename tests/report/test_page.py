"""The report, in a real browser where there is one. KCIPT_BROWSER=required forbids the skip."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from kcipt_ci import discover
from kcipt_ci.report import scatter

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
    replace(found, edges=edges, notes=["<b>Look</b>"]).save(page := tmp_path / "report.html")
    page.write_text(page.read_text("utf-8").replace("</body>", VISIT + "</body>"), "utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --dump-dom" + " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search('data-seen="(.*?)"', shown)[1]))
    assert (seen["up"], seen["down"]) == (["3e-07", "0.02", ""], ["0.02", "3e-07", ""])
    assert set(map(str, NAMES)) <= set(seen["cells"]) & set(seen["boxes"]) and not seen["foreign"]
    assert seen["notes"] == ["<b>Look</b>"] and sorted(seen["plots"]) == [1, 2, 2]
    methods = dict(seen["methods"])
    assert methods["seed (rng)"] == "5" and NAMES[2] in methods["forbidden"] and "kcipt_ci 0" in methods["versions"]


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
