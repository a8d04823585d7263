"""Write a graph for other programs. Names stay text in every format."""

import csv
import io
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import networkx as nx
import pandas as pd

from kcipt_ci.graph.dagitty import as_dagitty
from kcipt_ci.graph.dot import STAMP, quoted
from kcipt_ci.graph.edges import PROBABILITIES, PROBABILITY, direction
from kcipt_ci.graph.labels import cell_labels, labels, printable
from kcipt_ci.graph.marks import ARROW, CIRCLE, TAIL, marks_of
from kcipt_ci.graph.nodes import name_order
from kcipt_ci.report import destination, document, style

if TYPE_CHECKING:
    from kcipt_ci.report.result import Discovery

FORMAT_VERSION = 1  # of CSV, GraphML and DOT
DRAWINGS = (".html", ".png", ".svg", ".pdf")
_DOT_MARKS = {TAIL: "none", ARROW: "normal", CIRCLE: "odot"}


def check_path(path: Path) -> None:
    suffixes = (*_WRITERS, *DRAWINGS)
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"Cannot save {str(path)!r}: the name must end in one of {', '.join(suffixes)}.")
    destination.check(path.expanduser())


def save(found: "Discovery", path: Path, unrolled: bool = False) -> None:
    check_path(path)
    suffix = path.suffix.lower()
    if suffix in DRAWINGS:
        from kcipt_ci.report import page, plot  # these load matplotlib

        lags = found._about.lags if unrolled else ()
        picture = plot.render(found._names, found._drawn, lags, "svg" if suffix == ".html" else suffix[1:])
        content = page.render(found, picture.decode()) if suffix == ".html" else picture
    else:
        content = _WRITERS[suffix](found)
    destination.write(path.expanduser(), content)


def _labels(found: "Discovery") -> dict[Hashable, str]:
    """Return each name's text, sorted by name so that no file depends on the order of the table's columns."""
    text = labels(found._about.names)
    return {name: text[name] for name in sorted(text, key=name_order)}


def csv_text(table: pd.DataFrame, names: Iterable[str], **options: Any) -> str:
    """Return the table as CSV. All text is quoted if one of the `names` in it has a carriage return.

    Before Python 3.13, minimal quoting leaves a carriage return unquoted.
    """
    return str(table.to_csv(quoting=csv.QUOTE_NONNUMERIC if "\r" in "".join(names) else csv.QUOTE_MINIMAL, **options))


def _csv(found: "Discovery") -> bytes:
    text = cell_labels(found._about.names)
    named = {end: [text[name] for name in found.edges[end]] for end in ("source", "target")}
    # A column that earlier releases lacked goes last, so that the others keep their places.
    later = {name: column.to_numpy() for name, column in found._exported.items() if name not in found.edges}
    table = found.edges.assign(**named, format_version=FORMAT_VERSION, **cast(dict[str, Any], later))
    return csv_text(table, text.values(), index=False).encode()


def _graphml(found: "Discovery") -> bytes:
    graph, text = found.graph, _labels(found)
    copy = type(graph)(format_version=FORMAT_VERSION)
    copy.add_nodes_from(text.values())
    for number, (source, target, data) in enumerate(graph.edges(list(text), data=True)):
        copy.add_edge(text[source], text[target], *([number] if graph.is_multigraph() else []), **data)
    nx.write_graphml(copy, file := io.BytesIO())
    return file.getvalue().replace(b">nan</data>", b">NaN</data>")  # XML Schema's spelling, the only one Java reads


def _dot(found: "Discovery") -> bytes:
    text = _labels(found)
    lines = [f'  comment="{STAMP} {FORMAT_VERSION}";']
    lines += [f"  {quoted(label)} [label={quoted(label.replace('&', '&amp;'))}];" for label in text.values()]
    weighed = PROBABILITY in found._exported
    for row in (found._drawn if weighed else found.edges).to_dict("records"):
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


def _dagitty(found: "Discovery") -> bytes:
    about, arguments = found._about, document.arguments(found._about)
    fixed = [option for option in ("trend", "season") if arguments.get(option)]
    fixed += [printable(arguments["context"])] if arguments.get("context") is not None else []
    return as_dagitty(_labels(found), found.edges, about.is_pag, bool(about.lags), fixed if about.lags else ()).encode()


_WRITERS = {".csv": _csv, ".json": document.as_json, ".graphml": _graphml, ".dot": _dot, ".dagitty": _dagitty}
