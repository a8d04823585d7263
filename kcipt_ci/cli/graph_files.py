"""Graphs in files, as the command reads and prints them."""

import csv
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from kcipt_ci.api.discovery import Discovery, load
from kcipt_ci.graph.labels import cell_labels, labels, unescaped
from kcipt_ci.graph.text import is_text
from kcipt_ci.report.export import csv_text

FORMS = (
    "a saved .json result, .dagitty, .dot, .graphml, or a .csv with the columns source and target or with an "
    "adjacency matrix"
)


def matrix_text(found: Discovery) -> str:
    matrix = found.to_matrix()
    level = "name" if matrix.index.nlevels > 1 else None
    text = cell_labels(matrix.index.unique(level))
    return csv_text(matrix.rename(index=text, columns=text, level=level), text.values(), lineterminator="\n")


def read(path: str, names: Iterable[Hashable] = ()) -> Any:
    """Read a graph file. Its names are text, so they are matched to the `names` of a result, which may be numbers."""
    suffix, written = Path(path).suffix.lower(), labels(names)
    typed = {str(name): name for name in written} | {text: name for name, text in written.items()}
    if is_text(path):
        return path
    if suffix == ".json":
        return load(path)
    if suffix == ".graphml":
        return nx.relabel_nodes(_read_graphml(path), typed)
    if suffix != ".csv":
        raise ValueError(f"Cannot read the graph {path!r}: it must be {FORMS}.")
    return _read_csv(path, typed)


def _read_graphml(path: str) -> nx.Graph:
    try:
        graph = nx.read_graphml(path)
    except (SyntaxError, nx.NetworkXError) as error:
        raise ValueError(f"{path} is not valid GraphML: {error}") from None
    for *_, attributes in graph.edges(data=True):  # networkx keeps the defaults of a file apart from its edges
        attributes.update(graph.graph.get("edge_default", {}) | attributes)
    return graph


def _read_csv(path: str, typed: Mapping[str, Hashable]) -> pd.DataFrame:
    """Read an adjacency matrix or a table of edges.

    The check for a labelled matrix comes first, because a matrix may have variables named "source" and "target".
    """
    header, *rows = _read_rows(path)

    def name(text: str) -> Hashable:
        return typed.get(unescaped(text), unescaped(text))

    if header[:2] == ["name", ""] and rows and rows[0][:2] == ["lag", ""]:
        return _lagged_matrix(path, [header, *rows], name)
    labelled = header[0] not in ("source", "target") and sorted(row[0] for row in rows) == sorted(header[1:])
    if not labelled and {"source", "target"} <= set(header):
        table = pd.DataFrame([[cell or None for cell in row] for row in rows], columns=header, dtype=object)
        end = name if "format_version" in header else lambda text: typed.get(text, text)
        ends = {column: [end(row[header.index(column)]) for row in rows] for column in ("source", "target")}
        return table.assign(**{column: pd.Series(cells, dtype=object) for column, cells in ends.items()})
    if not rows:
        raise ValueError(f"{path} has no rows below its header. It must be {FORMS}.")
    columns = [name(text) for text in header]
    if len(header) != len(rows) + 1:
        return pd.DataFrame(rows, columns=_index(columns))
    return pd.DataFrame([row[1:] for row in rows], _index(name(row[0]) for row in rows), _index(columns[1:]))


def _read_rows(path: str) -> list[list[str]]:
    """Return the rows that are not blank, at one width. R leaves out the header's cell above the rows' labels."""
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig", newline="") as file:
            rows = [row for row in csv.reader(file) if "".join(row).strip()]
    except (csv.Error, UnicodeError) as error:
        raise ValueError(f"{path} is not comma-separated text in UTF-8 ({error}). Save it as that.") from None
    if not rows:
        raise ValueError(f"{path} is empty. It must be {FORMS}.")
    firsts, numbers = [row[0] for row in rows[1:]], [str(number) for number in range(1, len(rows))]
    if firsts and len(rows[1]) == len(rows[0]) + 1 and (firsts == numbers or sorted(firsts) == sorted(rows[0])):
        rows[0].insert(0, "")
    if wide := [row for row in rows if len(row) > len(rows[0])]:
        raise ValueError(f"{path} has more cells in the row {wide[0]} than in its header. Quote names with commas.")
    return [row + [""] * (len(rows[0]) - len(row)) for row in rows]


def _index(names: Iterable[Hashable]) -> pd.Index:
    return pd.Index(list(names), dtype=object, tupleize_cols=False)


def _lagged_matrix(path: str, rows: list[list[str]], name: Callable[[str], Hashable]) -> pd.DataFrame:
    """Two rows label the columns, a third may say "name,lag", and each of the rest starts with a name and a lag."""
    body = [row for row in rows[2:] if row[:2] != ["name", "lag"]]
    axes = [(row[0], row[1]) for row in body], list(zip(rows[0][2:], rows[1][2:], strict=True))
    if strange := [lag for axis in axes for _, lag in axis if not lag.isdecimal()]:
        raise ValueError(f"{path} has the lag {strange[0]!r}. Write each as a whole number of at least 0.")
    if not body:
        raise ValueError(f"{path} has no rows below its header. It must be {FORMS}.")
    index, columns = (
        pd.MultiIndex.from_arrays([_index(name(text) for text, _ in axis), [int(lag) for _, lag in axis]])
        for axis in axes
    )
    return pd.DataFrame([row[2:] for row in body], index, columns)
