"""A graph in a CSV file: a table of edges, or an adjacency matrix."""

import csv
import io
from collections.abc import Callable, Hashable, Iterable, Sequence

import pandas as pd

from kcipt_ci.graph.labels import by_label, unescaped

_CONTENT = "have the columns source and target, or an adjacency matrix"


def read(text: str, names: Sequence[Hashable], argument: str) -> pd.DataFrame:
    """Read an adjacency matrix or a table of edges.

    The check for a labelled matrix comes first, because a matrix may have variables named "source" and "target".
    """
    (header, *rows), typed = _read_rows(text, argument), by_label(names)

    def name(text: str) -> Hashable:
        return typed.get(unescaped(text), unescaped(text))

    if header[:2] == ["name", ""] and rows and rows[0][:2] == ["lag", ""]:
        return _lagged_matrix(argument, [header, *rows], name)
    labelled = header[0] not in ("source", "target") and sorted(row[0] for row in rows) == sorted(header[1:])
    words = [cell.strip().lower() for cell in header]
    if not labelled and {"source", "target"} <= set(words):
        table = pd.DataFrame([[cell.strip() or None for cell in row] for row in rows], columns=words, dtype=object)
        end = name if "format_version" in words else lambda text: typed.get(text, typed.get(text.strip(), text))
        ends = {column: [end(row[words.index(column)]) for row in rows] for column in ("source", "target")}
        return table.assign(**{column: pd.Series(cells, dtype=object) for column, cells in ends.items()})
    if not rows:
        raise ValueError(f"{argument} has no rows below its header. It must {_CONTENT}.")
    columns = [name(text) for text in header]
    if len(header) != len(rows) + 1:
        return pd.DataFrame(rows, columns=_index(columns))
    return pd.DataFrame([row[1:] for row in rows], _index(name(row[0]) for row in rows), _index(columns[1:]))


def _read_rows(text: str, argument: str) -> list[list[str]]:
    """Return the rows that are not blank, at one width. R leaves out the header's cell above the rows' labels."""
    try:
        rows = [row for row in csv.reader(io.StringIO(text, newline="")) if "".join(row).strip()]
    except csv.Error as error:
        raise ValueError(f"{argument} is not comma-separated text ({error}). Save it as that.") from None
    if not rows:
        raise ValueError(f"{argument} is empty. It must {_CONTENT}.")
    firsts, numbers = [row[0] for row in rows[1:]], [str(number) for number in range(1, len(rows))]
    if firsts and len(rows[1]) == len(rows[0]) + 1 and (firsts == numbers or sorted(firsts) == sorted(rows[0])):
        rows[0].insert(0, "")
    if wide := [row for row in rows if len(row) > len(rows[0])]:
        raise ValueError(f"{argument} has more cells in the row {wide[0]} than in its header. Quote names with commas.")
    return [row + [""] * (len(rows[0]) - len(row)) for row in rows]


def _index(names: Iterable[Hashable]) -> pd.Index:
    return pd.Index(list(names), dtype=object, tupleize_cols=False)


def _lagged_matrix(argument: str, rows: list[list[str]], name: Callable[[str], Hashable]) -> pd.DataFrame:
    """Two rows label the columns, a third may say "name,lag", and each of the rest starts with a name and a lag."""
    body = [row for row in rows[2:] if row[:2] != ["name", "lag"]]
    axes = [(row[0], row[1]) for row in body], list(zip(rows[0][2:], rows[1][2:], strict=True))
    if strange := [lag for axis in axes for _, lag in axis if not lag.isdecimal()]:
        raise ValueError(f"{argument} has the lag {strange[0]!r}. Write each as a whole number of at least 0.")
    if not body:
        raise ValueError(f"{argument} has no rows below its header. It must {_CONTENT}.")
    index, columns = (
        pd.MultiIndex.from_arrays([_index(name(text) for text, _ in axis), [int(lag) for _, lag in axis]])
        for axis in axes
    )
    return pd.DataFrame([row[2:] for row in body], index, columns)
