"""Tell a graph's text from the path of its file, and one format from another.

The content decides. A file's suffix counts only if the content has no header that names its format.
"""

import os
import re
from pathlib import Path
from typing import Any

from kcipt_ci.graph import dagitty, dot

FORMATS = "dagitty's text, DOT, GML, GraphML, or CSV with the columns source and target or with an adjacency matrix"

_SUFFIXES = {".dagitty": "dagitty", ".dot": "dagitty", ".gv": "dagitty"}  # only dagitty's text may lack a header
_SUFFIXES |= {".gml": "GML", ".graphml": "GraphML", ".csv": "CSV", ".json": "JSON"}
_GAP = rf"(?:\s|{dot.COMMENT})*+"
_TYPE = rf"{_GAP}(?:strict\b{_GAP})?({'|'.join(dagitty.TYPES)})\b{_GAP}(?:{dot.STRING}|[\w.]+)?{_GAP}\{{"
_HEADERS = {
    "GraphML": r"\s*<(?:\?xml|!--|!DOCTYPE|graphml)",
    "GML": rf"{_GAP}(?:\w+\s+(?:{dot.STRING}|[0-9.]+){_GAP})*graph{_GAP}\[{_GAP}\w+[\s\[\"]\s*+(?!=)",
    "JSON": rf"\s*\{{\s*{dot.STRING}\s*:",
}
_EDGE = re.compile("->|<-|@-|--")
_SHOWN = 60  # characters of a text that an error repeats


def is_result(graph: Any) -> bool:
    """Return whether this is the path of a JSON file. The caller opens it, since this package knows no results."""
    return isinstance(graph, str | os.PathLike) and os.path.isfile(path := _path(graph)) and _of_file(path)[0] == "JSON"


def identify(graph: str | os.PathLike[str], argument: str) -> tuple[str, str | bytes]:
    """Return the name of the format, and the text itself or the bytes of the file."""
    content: str | bytes
    if not isinstance(graph, str) or os.path.isfile(_path(graph)):
        language, content = _of_file(_path(graph))
        if not language:
            raise ValueError(f"{argument}: the file {str(graph)!r} has no known format. It must hold {FORMATS}.")
    else:
        content = graph.removeprefix("\ufeff")
        language = _by_header(content) or _by_signs(content)
        if not language and "\n" not in graph and Path(graph).suffix.lower() in _SUFFIXES:
            raise FileNotFoundError(f"{argument}: there is no file {graph!r}.")
        if not language:
            shown = graph[:_SHOWN] + "…" * (len(graph) > _SHOWN)
            raise ValueError(f"{argument}: {shown!r} is no known format, and no file has that name. Give {FORMATS}.")
    if language == "JSON":
        raise ValueError(f"{argument} is JSON. If it is a saved result, pass the path of its file. Or give {FORMATS}.")
    return language, content


def decoded(content: str | bytes, graph: str | os.PathLike[str], argument: str) -> str:
    try:
        return content if isinstance(content, str) else content.decode("utf-8-sig")
    except UnicodeError as error:
        raise ValueError(f"{argument}: {str(graph)!r} is not text in UTF-8 ({error}). Save it as that.") from None


def _path(graph: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(graph))


def _of_file(path: Path) -> tuple[str | None, bytes]:
    content = path.read_bytes()
    signs = content.decode("utf-8-sig", "replace")  # only to tell the format by, since XML names its own encoding
    return _by_header(signs) or _SUFFIXES.get(path.suffix.lower()) or _by_signs(signs), content


def _by_header(text: str) -> str | None:
    if header := re.match(_TYPE, text, re.DOTALL | re.IGNORECASE):
        word = header[1].lower()
        return "DOT" if word.endswith("graph") and not dot.has_foreign_edges(text, word == "digraph") else "dagitty"
    return next((language for language, start in _HEADERS.items() if re.match(start, text, re.DOTALL)), None)


def _by_signs(text: str) -> str | None:
    """Tell CSV, which has a comma and no edge in the first of its lines, from dagitty's edges without a header."""
    first, *others = re.sub(rf"{dot.STRING}|\[[^\]]*\]|\{{[^}}]*\}}|//[^\n]*", "_", text).strip().split("\n")
    if others and "," in first and not _EDGE.search(first):
        return "CSV"
    return "dagitty" if re.search("->|<-|@-|--@| -- ", text) else None
