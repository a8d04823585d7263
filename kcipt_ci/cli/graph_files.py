"""Graphs in files, as the command reads and prints them."""

from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from kcipt_ci.report.load import load
from kcipt_ci.report.result import Discovery

FORMS = "a saved .json result, .graphml, or a .csv with the columns source and target or with an adjacency matrix"


def matrix_text(found: Discovery) -> str:
    return str(found.to_matrix().to_csv(lineterminator="\n"))


def read(path: str, names: Iterable[Hashable] = ()) -> Any:
    """A file holds names as text, though the `names` of a saved result may be numbers."""
    suffix, typed = Path(path).suffix.lower(), {str(name): name for name in names}
    if suffix == ".json":
        return load(path)
    if suffix == ".graphml":
        try:
            return nx.relabel_nodes(nx.read_graphml(path), typed)
        except (SyntaxError, nx.NetworkXError) as error:
            raise ValueError(f"{path} is not valid GraphML: {error}") from None
    if suffix != ".csv":
        raise ValueError(f"Cannot read the graph {path!r}: it must be {FORMS}.")
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    escape = "'" * ("format_version" in table)

    def name(text: str) -> Hashable:
        return typed.get(text.removeprefix(escape), text.removeprefix(escape))

    if {"source", "target"} <= set(table.columns):
        return table.assign(source=table["source"].map(name), target=table["target"].map(name))
    if table.shape[1] == len(table) + 1:
        table = table.set_index(table.columns[0]).rename(index=name)
    return table.rename(columns=name)
