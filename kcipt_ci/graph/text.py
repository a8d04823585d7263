"""Graphs as text: dagitty's language, and the part of Graphviz's DOT that it resembles.

    dag { u [latent]  z -> x -> y  u -> {x y}  a <-> b }

A statement is a chain of nodes, or of groups in braces, with an edge between each two and attributes at its end.
"""

import os
import re
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from kcipt_ci.graph import edges as edge_table
from kcipt_ci.graph.convert import causal_learn_name, name_and_lag
from kcipt_ci.graph.labels import labels
from kcipt_ci.graph.matrices import Edge, Reading

SUFFIXES = (".dagitty", ".dot", ".gv")
FORMAT_VERSION = 1  # of the dagitty text that is written
DOT_STAMP = "kcipt_ci format_version"  # starts the comment of a DOT file whose edges' labels are lags
_KINDS = {"<->": "<->", "@->": "o->", "<-@": "<-o", "@-@": "o-o", "@--": "o--", "--@": "--o"}
_KINDS |= {"->": "-->", "<-": "<--", "--": "---"}
_DOT_MARKS = {"none": "--", "odot": "oo"}  # at the left and at the right of an edge. Any other shape is an arrowhead
_TYPES = ("dag", "pdag", "mag", "pag", "digraph", "graph")
_LATENT = {"latent", "l", "unobserved", "u"}
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|//[^\n]*|/\*.*?\*/|[<@]-[>@]|@--|--@|-->|->|<-|--|-?[\w.]+|\S', re.DOTALL)


def is_text(graph: Any) -> bool:
    """Return whether this is a graph's text, or the path of a file that holds one."""
    if not isinstance(graph, str | os.PathLike):
        return False
    return Path(graph).suffix.lower() in SUFFIXES or _is_written_out(graph)


def _is_written_out(graph: str | os.PathLike[str]) -> bool:
    has_signs = isinstance(graph, str) and re.search(r"\}\s*$|->|<-|^\s*\w*dag\s*\{", graph)
    return bool(has_signs) and not os.path.isfile(os.path.expanduser(graph))


def read(graph: str | os.PathLike[str], names: Iterable[Hashable], argument: str) -> Reading:
    """A node named like "x(t-1)" is x at that lag, unless a column has the name."""
    try:
        text = str(graph) if _is_written_out(graph) else Path(graph).expanduser().read_text("utf-8-sig")
    except UnicodeError as error:
        raise ValueError(f"{argument}: {str(graph)!r} is not text in UTF-8 ({error}). Save it as that.") from None
    parser, written = _Parser(text, argument), labels(names)
    known = {str(name): name for name in written} | {label: name for name, label in written.items()}
    edges = []
    for first, second, kind, lag in parser.edges:
        (source, source_lag), (target, target_lag) = name_and_lag(first, known), name_and_lag(second, known)
        if source_lag < target_lag:
            source, target, kind = target, source, edge_table.mirrored(kind)
        edges.append(Edge(source, target, kind, lag or abs(source_lag - target_lag)))
    if not any(edge.lag for edge in edges):
        edges = [edge._replace(lag=None) for edge in edges]
    latents = frozenset(name_and_lag(node, known)[0] for node in parser.latents)
    return Reading(edges, latents=latents, is_ancestral=parser.type in ("mag", "pag"))


class _Parser:
    """Parses the whole text on construction. `edges` and `latents` name the nodes as the text does."""

    def __init__(self, text: str, argument: str) -> None:
        self._text, self._argument, self._at = text, argument, 0
        self._tokens = [token for token in _TOKEN.finditer(text) if not token[0].startswith(("//", "/*"))]
        self.edges: list[Edge] = []
        self.latents: set[str] = set()
        self._settings: dict[str, str] = {}
        self._take("strict")
        self.type = "dag"  # R's dagitty lets the type and the braces be left out
        if self._peek().lower() in _TYPES and "{" in (self._peek(1), self._peek(2)) and self._peek(1) not in _KINDS:
            self.type = self._name().lower()
            if self._peek() != "{":
                self._name()
        if not self._statements(until=""):
            raise ValueError(f"{argument} names no node. Write a graph like 'dag {{ z -> x  z -> y  x -> y }}'.")

    def _statements(self, until: str) -> list[str]:
        """Read up to the token `until`, and return every node that was named."""
        named: list[str] = []
        while self._peek() != until:
            if self._take(";") or self._take(","):
                continue
            if self._peek(1) == "=":
                self._settings |= self._setting()
            elif self._peek() in ("graph", "node", "edge") and self._peek(1) == "[" and self.type.endswith("graph"):
                self._name()
                self._attributes()
            else:
                named += self._chain()
        self._at += 1
        return named

    def _chain(self) -> list[str]:
        groups, kinds = [self._group()], []
        while self._peek() in (*_KINDS, "-->"):
            kinds.append(_KINDS.get(self._peek(), "-->"))
            self._at += 1
            groups.append(self._group())
        attributes = self._attributes()
        if not kinds and not _LATENT.isdisjoint(attributes):
            self.latents.update(groups[0])
        lag = attributes.get("label") if self._settings.get("comment", "").startswith(DOT_STAMP) else None
        for sources, kind, targets in zip(groups, kinds, groups[1:], strict=False):
            self.edges += [Edge(a, b, _drawn_as(kind, attributes), lag) for a in sources for b in targets]
        return [node for group in groups for node in group]

    def _group(self) -> list[str]:
        if self._take("subgraph") and self._peek() != "{":
            self._name()
        return self._statements(until="}") if self._take("{") else [self._name()]

    def _attributes(self) -> dict[str, str]:
        found: dict[str, str] = {}
        while self._take("["):
            while not self._take("]"):
                if not (self._take(",") or self._take(";")):
                    found |= self._setting()
        return found

    def _setting(self) -> dict[str, str]:
        return {self._name(): self._name() if self._take("=") else ""}

    def _name(self) -> str:
        token = self._peek()
        if not re.fullmatch(r'-?[\w.]+|".*"', token, re.DOTALL):
            if not token:
                raise ValueError(f"{self._argument}: the graph's text ends too early. Close its braces and brackets.")
            line = self._text.count("\n", 0, self._tokens[self._at].start()) + 1
            raise ValueError(
                f"{self._argument}: line {line} of the graph has {token!r} where a name belongs. Write edges as "
                "->, <-, <-> or --, and put a name with other signs than letters and digits in double quotes."
            )
        self._at += 1
        plain = {escape: letter for letter, escape in _ESCAPES.items()}
        return re.sub(r"\\.", lambda match: plain.get(match[0], match[0]), token[1:-1]) if token[0] == '"' else token

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._tokens[at][0] if at < len(self._tokens) else ""

    def _take(self, token: str) -> bool:
        found = self._peek() == token
        self._at += found
        return found


def _drawn_as(kind: str, attributes: dict[str, str]) -> str:
    """In DOT, `dir` says which ends of an edge have a mark, and `arrowtail` and `arrowhead` give their shapes."""
    if kind not in ("-->", "---"):
        return kind
    way = attributes.get("dir", "forward" if kind == "-->" else "none")
    tail = attributes.get("arrowtail", "normal") if way in ("both", "back") else "none"
    head = attributes.get("arrowhead", "normal") if way in ("both", "forward") else "none"
    return f"{_DOT_MARKS.get(tail, '<>')[0]}-{_DOT_MARKS.get(head, '<>')[1]}"


def quoted(label: str) -> str:
    return '"' + label.translate(str.maketrans(_ESCAPES)) + '"'


def as_dagitty(texts: dict[Hashable, str], edges: pd.DataFrame, is_pag: bool) -> str:
    """`texts` has each variable's label. The version is an attribute of the first node, which other readers ignore."""
    symbols = {kind: symbol for symbol, kind in _KINDS.items()}
    lines = [quoted(text) for text in texts.values()]
    lines[0] += f" [format_version={FORMAT_VERSION}]"
    for source, target, kind, lag in edge_table.rows(edges):
        lines.append(f"{quoted(causal_learn_name(texts[source], lag))} {symbols[kind]} {quoted(texts[target])}")
    graph_type = "pag" if is_pag else "pdag" if (edges["kind"] == "---").any() else "dag"
    return "\n".join([graph_type + " {", *lines, "}\n"])
