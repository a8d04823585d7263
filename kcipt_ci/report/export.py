"""Write a graph for other programs. Names stay text in every format."""

import csv
import io
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from kcipt_ci.graph import convert
from kcipt_ci.graph.dagitty import as_dagitty
from kcipt_ci.graph.dot import STAMP, quoted
from kcipt_ci.graph.edges import PROBABILITIES, PROBABILITY, direction
from kcipt_ci.graph.labels import cell_labels, labels, printable
from kcipt_ci.graph.marks import ARROW, CIRCLE, TAIL, marks_of
from kcipt_ci.record.reading import Data
from kcipt_ci.record.record import Record
from kcipt_ci.report import destination, document, style

FORMAT_VERSION = 1  # of CSV, GraphML and DOT
DRAWINGS = (".html", ".png", ".svg", ".pdf")
_DOT_MARKS = {TAIL: "none", ARROW: "normal", CIRCLE: "odot"}


def check_path(path: Path) -> None:
    suffixes = (*_WRITERS, *DRAWINGS)
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"Cannot save {str(path)!r}: the name must end in one of {', '.join(suffixes)}.")
    destination.check(path.expanduser())


def save(record: Record, path: Path, data: Data | None = None, unrolled: bool = False) -> None:
    """Write the format of the path's suffix. Only the web page shows the `data`."""
    check_path(path)
    suffix = path.suffix.lower()
    if suffix in DRAWINGS:
        from kcipt_ci.report import page, plot  # these load matplotlib

        picture = plot.render(record, unrolled, "svg" if suffix == ".html" else suffix[1:])
        content = page.render(record, picture.decode(), data) if suffix == ".html" else picture
    else:
        content = _WRITERS[suffix](record)
    destination.write(path.expanduser(), content)


def as_networkx(record: Record) -> nx.DiGraph:
    return convert.to_networkx(list(record.names), record.edges.assign(**_probabilities(record)), bool(record.lags))


def _probabilities(record: Record) -> dict[str, Any]:
    """Return the columns that other programs get beside the edges, if the search weighed the directions."""
    weighed = PROBABILITIES if record.search.weighs_directions else ()
    return {name: record.evidence[name].to_numpy() for name in weighed if name in record.evidence}


def _labels(record: Record) -> dict[Hashable, str]:
    text = labels(record.names)
    return {name: text[name] for name in record.sorted_names}


def csv_text(table: pd.DataFrame, names: Iterable[str], **options: Any) -> str:
    """Return the table as CSV. All text is quoted if one of the `names` in it has a carriage return.

    Before Python 3.13, minimal quoting leaves a carriage return unquoted.
    """
    return str(table.to_csv(quoting=csv.QUOTE_NONNUMERIC if "\r" in "".join(names) else csv.QUOTE_MINIMAL, **options))


def _csv(record: Record) -> bytes:
    text = cell_labels(record.names)
    named = {end: [text[name] for name in record.edges[end]] for end in ("source", "target")}
    # A column that earlier releases lacked goes last, so that the others keep their places.
    later = {name: column for name, column in _probabilities(record).items() if name not in record.edges}
    table = record.edges.assign(**named, format_version=FORMAT_VERSION, **later)
    return csv_text(table, text.values(), index=False).encode()


def _graphml(record: Record) -> bytes:
    graph, text = as_networkx(record), _labels(record)
    copy = type(graph)(format_version=FORMAT_VERSION)
    copy.add_nodes_from(text.values())
    for number, (source, target, data) in enumerate(graph.edges(list(text), data=True)):
        copy.add_edge(text[source], text[target], *([number] if graph.is_multigraph() else []), **data)
    nx.write_graphml(copy, file := io.BytesIO())
    return file.getvalue().replace(b">nan</data>", b">NaN</data>")  # XML Schema's spelling, the only one Java reads


def _dot(record: Record) -> bytes:
    text = _labels(record)
    lines = [f'  comment="{STAMP} {FORMAT_VERSION}";']
    lines += [f"  {quoted(label)} [label={quoted(label.replace('&', '&amp;'))}];" for label in text.values()]
    weighed = PROBABILITY in _probabilities(record)
    for row in (record.evidence if weighed else record.edges).to_dict("records"):
        source, target = quoted(text[row["source"]]), quoted(text[row["target"]])
        tail, head = (_DOT_MARKS[mark] for mark in marks_of(row["kind"]))
        more = f', label="{row["lag"]}"' if row["lag"] else ""
        more += "".join(f', {name}="{row[name]}"' for name in PROBABILITIES if pd.notna(row.get(name)))
        if caption := style.probability_text(row):
            if (way := direction(row)).leans:
                caption = f"leans to {text[row['target' if way.way > 0 else 'source']]}: {caption}"
            more += f", xlabel={quoted(caption.replace('&', '&amp;'))}"
        lines.append(f"  {source} -> {target} [dir=both, arrowtail={tail}, arrowhead={head}{more}];")
    return "\n".join(["digraph {", *lines, "}\n"]).encode()


def _dagitty(record: Record) -> bytes:
    reading = record.reading
    fixed = ["trend"] * reading.trend + ["season"] * bool(reading.season)
    fixed += [printable(reading.context)] if record.lags and reading.context is not None else []
    return as_dagitty(_labels(record), record.edges, record.search.gives_pag, bool(record.lags), fixed).encode()


_WRITERS = {".csv": _csv, ".json": document.as_json, ".graphml": _graphml, ".dot": _dot, ".dagitty": _dagitty}
