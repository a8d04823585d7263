"""Redraw the pictures of graphs. The evidence in layers.png is made up, to show every kind of line."""

import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import kcipt_ci
from kcipt_ci.record.reading import Reading
from kcipt_ci.record.record import Record
from kcipt_ci.report import document, plot

HERE = Path(__file__).resolve().parent

edges = pd.DataFrame(
    [
        ("sun", "heat", "shape", 0.8, 1, 0.001, ""),
        ("heat", "pests", "", 0.4, 0, 0.001, ""),
        ("heat", "soil", "collider", 0.5, -1, 0.001, ""),
        ("watered", "soil", "collider", 0.7, 1, 0.001, "Yes"),
        ("pests", "crop", "collider", 0.5, -1, 0.001, ""),
        ("soil", "crop", "collider", 0.8, 1, 0.001, ""),
        ("crop", "price", "rule", 0.7, -1, 0.001, ""),
        ("watered", "price", "rule", 0.1, 1, 0.2, "Yes"),
    ],
    columns=["source", "target", "basis", "strength", "sign", "qvalue", "source_level"],
).assign(kind="-->", lag=0, direction_probability=[0.97, 0.72, 0.95, 0.96, 0.93, 0.98, 0.9, 0.86])
edges.loc[edges["basis"] == "", "kind"] = "---"
names, tables = tuple({*edges["source"], *edges["target"]}), dict.fromkeys(document.TABLES, edges)
record = Record(algorithm="hybrid", alpha=0.05, names=names, reading=Reading(), **tables)
(HERE / "layers.png").write_bytes(plot.render(record, False, "png"))

series, _ = kcipt_ci.datasets.henon_network(500, maps=5)
kcipt_ci.discover(series, max_lag=2, alpha=0.01).plot(unrolled=True).figure.savefig(HERE / "unrolled.png", dpi=130)

with TemporaryDirectory() as folder, chdir(folder):
    exec("\n".join(re.findall(r"```python\n(.*?)```", (HERE.parent / "tutorial.md").read_text("utf-8"), re.S)), {})
    for name in ("whole_graph.png", "quitting_smoking.png", "balance.png"):
        (HERE / name).write_bytes(Path(name).read_bytes())
