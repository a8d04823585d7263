"""Write a graph for other programs. Names stay text in every format."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import networkx as nx
import pandas as pd

from kcipt_ci.graph.marks import ARROW, CIRCLE, TAIL, marks_of

if TYPE_CHECKING:
    from kcipt_ci.report.result import Discovery

FORMAT_VERSION = 1
PICTURES = (".png", ".svg", ".pdf")
_SUFFIXES = (".csv", ".json", ".graphml", ".dot", *PICTURES)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_DOT_MARKS = {TAIL: "none", ARROW: "normal", CIRCLE: "odot"}


def check_path(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"Cannot save {str(path)!r}: the name must end in one of {', '.join(_SUFFIXES)}.")
    if not path.parent.is_dir():
        raise ValueError(f"Cannot save {str(path)!r}: its folder does not exist.")


def save(found: "Discovery", path: Path) -> None:
    check_path(path)
    if path.suffix.lower() in PICTURES:
        from kcipt_ci.report import plot

        plot.save(found._names, found._drawn, path)
    else:
        tables = {name: getattr(found, name) for name in ("edges", "evidence", "separations", "tests", "scores")}
        write(
            path, found.graph, tables, {"algorithm": found._about.algorithm, "alpha": found.alpha, "notes": found.notes}
        )


def write(path: Path, graph: nx.DiGraph, tables: dict[str, pd.DataFrame], about: dict[str, Any]) -> None:
    suffix, edges = path.suffix.lower(), tables["edges"]
    if suffix == ".csv":
        named = {end: edges[end].map(_as_text) for end in ("source", "target")}
        edges.assign(**named, format_version=FORMAT_VERSION).to_csv(path, index=False)
    elif suffix == ".json":
        records = {name: t.astype(object).where(t.notna(), None).to_dict("records") for name, t in tables.items()}
        document = {"format_version": FORMAT_VERSION, **about, "nodes": list(graph), **records}
        path.write_text(json.dumps(document, ensure_ascii=False, indent=1, default=str), encoding="utf-8")
    elif suffix == ".graphml":
        copy = type(graph)(format_version=FORMAT_VERSION)
        copy.add_nodes_from(map(str, graph))
        for number, (source, target, data) in enumerate(graph.edges(data=True)):
            copy.add_edge(str(source), str(target), *([number] if graph.is_multigraph() else []), **data)
        nx.write_graphml(copy, path)
    else:
        path.write_text(_dot(list(graph), edges), encoding="utf-8")


def _as_text(name: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{name}" if isinstance(name, str) and name.startswith(_FORMULA_STARTS) else name


def _dot(names: list[Any], edges: pd.DataFrame) -> str:
    def quoted(name: Any) -> str:
        return '"' + str(name).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'

    lines = [f'  comment="kcipt_ci format_version {FORMAT_VERSION}";']
    lines += [f"  {quoted(name)} [label={quoted(str(name).replace('&', '&amp;'))}];" for name in names]
    for row in edges.to_dict("records"):
        tail, head = (_DOT_MARKS[mark] for mark in marks_of(row["kind"]))
        lag = f', label="{row["lag"]}"' if row["lag"] else ""
        lines.append(
            f"  {quoted(row['source'])} -> {quoted(row['target'])} [dir=both, arrowtail={tail}, arrowhead={head}{lag}];"
        )
    return "\n".join(["digraph {", *lines, "}\n"])
