"""Graphs in files, as the command reads and prints them."""

from kcipt_ci.api.observe import load
from kcipt_ci.graph import files
from kcipt_ci.graph.labels import cell_labels
from kcipt_ci.report.export import csv_text
from kcipt_ci.report.result import Discovery

FORMS = f"a file with a saved result, {files.FORMATS}"


def matrix_text(found: Discovery) -> str:
    matrix = found.to_matrix()
    level = "name" if matrix.index.nlevels > 1 else None
    text = cell_labels(matrix.index.unique(level))
    return csv_text(matrix.rename(index=text, columns=text, level=level), text.values(), lineterminator="\n")


def read(path: str) -> Discovery | str:
    """Open a saved result. The library reads every other file of a graph itself."""
    return load(path) if files.is_result(path) else path
