"""Describe the columns that a search read, and give another table's columns the same kinds and levels."""

from collections.abc import Hashable, Mapping

import pandas as pd

from kcipt_ci._utils.validation import listing
from kcipt_ci.data.encoding import encode
from kcipt_ci.data.matching import matcher
from kcipt_ci.data.table import Table
from kcipt_ci.exceptions import InputError
from kcipt_ci.graph.labels import labels
from kcipt_ci.record.reading import Column


def describe(frame: pd.DataFrame, table: Table, levels: Mapping[int, Mapping[int, str]]) -> tuple[Column, ...]:
    """`table` is the encoded `frame`, and `levels` has the names of each category's codes."""

    def column(j: int, name: Hashable) -> Column:
        if table.categorical[j]:
            return Column(name, "category", tuple(levels[j].values()))
        if j in levels:  # a level that no row has still sets the distance between its neighbours
            return Column(name, "ordered", tuple(map(str, frame.dtypes.iloc[j].categories)))
        return Column(name, "number")

    return tuple(column(j, name) for j, name in enumerate(table.names))


def conform(cells: pd.Series, column: Column) -> pd.Series:
    """Return the cells in a type that is read as the `column` was. A file loses such types."""
    if column.kind == "number":
        return _as_numbers(cells, column)
    return _as_levels(cells, column) if column.levels else cells


def _as_numbers(cells: pd.Series, column: Column) -> pd.Series:
    label = f"Column {column.name!r}"
    if cells.dtype.kind in "iuf" or not (isinstance(cells.dtype, pd.CategoricalDtype) or encode(cells, label)[1]):
        return cells
    numbers = pd.to_numeric(cells.astype(object), errors="coerce").astype("Float64")
    if len(strays := cells[numbers.isna() & cells.notna()]):
        raise InputError(
            f"{label} held numbers in the search, but holds {strays.iloc[0]!r} in row {strays.index[0]} of this "
            "table. Code it as in the search, or mark that cell as missing.",
            "missing",
        )
    return numbers


def _as_levels(cells: pd.Series, column: Column) -> pd.Series:
    """Order the levels as the search did. Any new ones come last."""
    codes, present = pd.factorize(cells)
    matches = list(map(matcher(column.levels), present))
    known = [level for level in matches if level is not None]
    if column.kind == "ordered" and None in matches:
        raise ValueError(
            f"Column {column.name!r} has the level {present[matches.index(None)]!r}, whose place in the order is not "
            f"known. In the search its levels were {listing(column.levels)}. Code it in the same way."
        )
    if not known or len(set(known)) < len(known):  # these are other levels, or their texts do not tell them apart
        return cells
    texts = [own if level is None else level for level, own in zip(matches, _texts(present), strict=True)]
    order = list(dict.fromkeys([*column.levels, *sorted(texts)]))
    levels = pd.Categorical.from_codes(codes, texts).set_categories(order, ordered=column.kind == "ordered")
    return pd.Series(levels, cells.index, name=cells.name)


def _texts(levels: pd.Index) -> list[str]:
    return list(map(labels(levels).__getitem__, levels))
