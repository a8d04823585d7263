"""dagitty's language, read and written.

    dag { u [latent]  z -> x -> y  u -> {x y}  a <-> b }

A statement is a chain of nodes, or of groups in braces, with an edge between each two and attributes at its end.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import product
from typing import NoReturn
from urllib.parse import quote, unquote

import pandas as pd

from kcipt_ci.graph import attributes, dot
from kcipt_ci.graph import edges as edge_table
from kcipt_ci.graph.attributes import ABBREVIATIONS, STATUSES, Place
from kcipt_ci.graph.convert import causal_learn_name
from kcipt_ci.graph.matrices import Drawing

# Version 1 had DOT's escapes, and wrote each edge of a series once. Version 2 has dagitty's escapes, unrolls a series,
# and gives nodes the attributes `column`, `lag` and `background`.
FORMAT_VERSION = 2
TYPES = ("dag", "pdag", "mag", "pag", "digraph", "graph")

_SYMBOLS = {"-->": "->", "<--": "<-", "---": "--", "<->": "<->"}
_SYMBOLS |= {"o->": "@->", "<-o": "<-@", "o-o": "@-@", "o--": "@--", "--o": "--@"}
_KINDS = {symbol: kind for kind, symbol in _SYMBOLS.items()} | {"-->": "-->"}
_STRING = r'"(?:\\"|[^"])*+"'  # a backslash escapes only a quote or a line break
_OTHER_TOKENS = rf"{dot.COMMENT}|[<@]-[>@]|<-@|@--|--@|-->|->|<-|--|-?[\w.]+|\S"
_GRAPHVIZ_ONLY = ("dir", "arrowhead", "arrowtail", "lhead", "ltail")
_UNWRITABLE = re.compile(r'[\x00-\x1f\x7f]|\\(?="|\Z)')
# dagitty refuses the first two names. It fails on the rest, which every object has in JavaScript.
_RESERVED = re.compile(
    "node|graph|constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|to(Locale)?String|valueOf|__proto__"
    "|__(define|lookup)[GS]etter__"
)
_PAST = "earlier steps"


def read(text: str, names: Sequence[Hashable], argument: str) -> Drawing:
    version = _version(text)
    if version > FORMAT_VERSION:
        raise ValueError(f"{argument} has format version {version}, which needs a newer kcipt_ci. Upgrade it.")
    parser = _Parser(text, argument, has_dot_escapes=version == 1)
    nodes, places = parser.nodes, {}
    if version > 1:
        nodes = {node: stated for node, stated in nodes.items() if "background" not in stated}
        for node, stated in nodes.items():
            if "column" in stated and stated.get("lag", "0").isdecimal():
                places[node] = unquote(stated["column"]), int(stated.get("lag", 0))
    links = [link for link in parser.links if link[0] in nodes and link[1] in nodes]
    drawing = attributes.read(nodes, links, names, argument, places)
    return drawing._replace(is_ancestral=parser.type in ("mag", "pag"), has_feedback=not version)


def _version(text: str) -> int:
    """Return the format version of a text that we wrote, and 0 for any other."""
    found = re.findall(rf'{dot.STRING}|\bformat_version\s*=\s*"?([0-9]+)', text, re.DOTALL)
    return int(next(filter(None, found), 0))


class _Parser:
    """Parses the whole text on construction. Beyond dagitty's grammar, it allows comments, `-->` and some commas."""

    def __init__(self, text: str, argument: str, has_dot_escapes: bool) -> None:
        self._text, self._argument, self._has_dot_escapes, self._at = text, argument, has_dot_escapes, 0
        tokens = re.finditer(f"{dot.STRING if has_dot_escapes else _STRING}|{_OTHER_TOKENS}", text, re.DOTALL)
        self._tokens = [token for token in tokens if not re.fullmatch(f";|{dot.COMMENT}", token[0], re.DOTALL)]
        self.nodes: dict[str, dict[str, str]] = {}
        self.links: list[attributes.Link] = []
        self._at += self._peek().lower() == "strict" and self._peek(1).lower() in TYPES
        self.type, until = "dag", ""  # R's dagitty lets the type and the braces be left out
        if self._peek().lower() in TYPES and "{" in (self._peek(1), self._peek(2)) and self._peek(1) not in _KINDS:
            self.type, until = self._name().lower(), "}"
            if not self._take("{"):
                self._at += 2
        if not self._statements(until):
            raise ValueError(f"{argument} names no node. Write a graph like 'dag {{ z -> x  z -> y  x -> y }}'.")
        if self._peek():
            self._refuse("goes on after the closing brace. Give one graph alone")

    def _statements(self, until: str) -> list[str]:
        """Read up to the token `until`, and return every node that was named."""
        named: list[str] = []
        had_edges = None
        while not self._take(until):
            is_listed = self._take(",")
            if self._peek(1) == "=":  # an option of the whole graph, such as its size
                self._setting()
            elif self._peek() != until:
                count = len(self.links)
                named += self._chain()
                has_edges = len(self.links) > count
                if is_listed and (had_edges is not has_edges or (not has_edges and self._peek(-1) == "]")):
                    self._refuse("lists nodes with a comma. Put them in braces, as in a -> {b c}", -1)
                had_edges = has_edges
        return named

    def _chain(self) -> list[str]:
        first, groups, kinds = self._peek(), [self._group()], []
        while self._peek() in _KINDS:
            kinds.append(_KINDS[self._peek()])
            self._at += 1
            groups.append(self._group())
        stated = self._attributes()
        for sources, kind, targets in zip(groups, kinds, groups[1:], strict=False):
            self.links += [(a, b, kind, {"lag": stated.get("lag")}) for a, b in product(sources, targets)]
            if marked := [key for key in stated if key.lower() in STATUSES]:
                self._refuse(f"has [{marked[0]}] on an edge. Put it on a node, or write a hidden cause as <->", -1)
            if stated.get("kind", kind) != kind:
                self._refuse(f"has kind={stated['kind']!r} on another kind of edge. Remove the attribute", -1)
        for node in [] if kinds else groups[0]:
            self.nodes[node] |= self._of_node(stated, is_default=first == "node")
        return [node for group in groups for node in group]

    def _of_node(self, stated: dict[str, str], is_default: bool) -> dict[str, str]:
        """Return the attributes with each status spelt out."""
        found = {}
        for key, value in stated.items():
            if (word := ABBREVIATIONS.get(key, key).lower()) in STATUSES and value.lower() not in ("1", "true", "yes"):
                self._refuse(f"has {key}={value}, which dagitty takes as true whatever its value. Remove it", -1)
            if is_default and word in (*STATUSES, "observed"):
                self._refuse(f"has node [{key}], and dagitty has no defaults. Mark each node", -1)
            found[word] = value
        return found

    def _group(self) -> list[str]:
        if self._take("{"):
            return self._statements(until="}")
        self.nodes.setdefault(name := self._name(), {})
        return [name]

    def _attributes(self) -> dict[str, str]:
        found: dict[str, str] = {}
        while self._take("["):
            while not self._take("]"):
                if not self._take(","):
                    found |= self._setting()
        if drawn := [key for key in found if key in _GRAPHVIZ_ONLY] + ["style=invis"] * attributes.is_invisible(found):
            self._refuse(
                f"has {drawn[0]}, which Graphviz obeys and dagitty ignores. Remove it, and write each edge as ->, <-, "
                "<-> or --; or write a digraph in which every edge is ->",
                -1,
            )
        return found

    def _setting(self) -> dict[str, str]:
        return {self._name(): self._name() if self._take("=") else "1"}

    def _name(self) -> str:
        if not (token := self._peek()):
            raise ValueError(f"{self._argument}: the graph's text ends too early. Close its braces and brackets.")
        if not re.fullmatch(r'-?[\w.]+|".*"', token, re.DOTALL):
            self._refuse(
                f"has {token!r} where a name belongs. Write edges as ->, <-, <-> or --, and put a name with other "
                "signs than letters and digits in double quotes"
            )
        self._at += 1
        if token[0] != '"' or self._has_dot_escapes:
            return dot.unquoted(token)
        return re.sub(r'\\[\r\n]+|\\(?=")', "", token[1:-1]) + (self._name() if self._take("+") else "")

    def _peek(self, ahead: int = 0) -> str:
        at = self._at + ahead
        return self._tokens[at][0] if at < len(self._tokens) else ""

    def _take(self, token: str) -> bool:
        found = self._peek() == token
        self._at += found
        return found

    def _refuse(self, fault: str, ahead: int = 0) -> NoReturn:
        line = self._text.count("\n", 0, self._tokens[self._at + ahead].start()) + 1
        raise ValueError(f"{self._argument}: line {line} of the graph {fault}.")


def as_dagitty(
    texts: Mapping[Hashable, str],
    edges: pd.DataFrame,
    is_pag: bool,
    is_series: bool = False,
    held_fixed: Sequence[str] = (),
) -> str:
    """Return the text of a graph. `texts` has each variable's label.

    A series is unrolled over twice its longest lag, so that the parents of every cause of the present are there. One
    latent node stands for all earlier steps. What the search `held_fixed`, such as a trend, is a cause of every node.
    """
    rows = list(edge_table.rows(edges))
    depth = max([int(is_series), *(2 * lag for *_, lag in rows)])
    ids = _ids(texts, depth)
    is_open = any(kind == "---" for _, _, kind, _ in rows)
    # In a series, as in `effect`, no triple with an open edge is known to be free of a collider.
    both_ways = is_open and not is_pag and (depth > 0 or _has_arrow_into_open_edge(rows))
    marks = {node: list(_marks(node, texts[name], lag)) for (name, lag), node in ids.items()}
    next(iter(marks.values())).insert(0, f"format_version={FORMAT_VERSION}")
    links, inheriting = [], []
    for back, (source, target, kind, lag) in product(range(depth + 1), rows):
        if back + lag > depth:
            inheriting.append(ids[target, back])
        else:
            symbols = ["->", "<-"] if both_ways and kind == "---" else [_SYMBOLS[kind]]
            links += [(ids[source, back + lag], symbol, ids[target, back]) for symbol in symbols]
    causes = [(_PAST, ["latent"], inheriting), *((text, [], list(ids.values())) for text in held_fixed)]
    for text, status, effects in (cause for cause in causes if cause[2]):
        while (text := _writable(text)) in marks:
            text += "_"
        marks[text] = [*status, "background"]
        links += [(text, "->", effect) for effect in dict.fromkeys(effects)]
    lines = [_quoted(node) + f" [{','.join(words)}]" * bool(words) for node, words in marks.items()]
    lines += [f"{_quoted(a)} {symbol} {_quoted(b)}" for a, symbol, b in links]
    return "\n".join([("pag" if is_pag else "pdag" if is_open and not both_ways else "dag") + " {", *lines, "}\n"])


def _has_arrow_into_open_edge(rows: list[edge_table.Edge]) -> bool:
    """Return whether some a → b — c has ends that are not adjacent.

    In a pdag, dagitty would direct b → c, which the search declined to do. With an arrow each way, it instead gives
    only the sets that are valid in both directions.
    """
    joined = {frozenset(row[:2]) for row in rows}
    arcs = [(a, b) if kind == "-->" else (b, a) for a, b, kind, _ in rows if kind in ("-->", "<--")]
    lines = [ends for a, b, kind, _ in rows if kind == "---" for ends in ((a, b), (b, a))]
    return any(b == end and frozenset((a, c)) not in joined for a, b in arcs for end, c in lines)


def _ids(texts: Mapping[Hashable, str], depth: int) -> dict[Place, str]:
    """Give each variable at each lag an id of its own that dagitty accepts. It is the label wherever it can be."""
    found: dict[Place, str] = {}
    taken = set(texts.values())
    for lag, (name, text) in product(range(depth + 1), texts.items()):
        node = _writable(causal_learn_name(text, lag))
        while node != text and node in taken:
            node += "_"
        taken.add(node)
        found[name, lag] = node
    return found


def _marks(node: str, text: str, lag: int) -> Iterator[str]:
    """Yield the attributes that say what a node stands for, if its id does not."""
    if node != causal_learn_name(text, lag):
        yield f'column="{quote(text)}"'
        yield from [f"lag={lag}"] * bool(lag)


def _writable(text: str) -> str:
    return _UNWRITABLE.sub("_", text) + "_" * bool(_RESERVED.fullmatch(text))


def _quoted(node: str) -> str:
    return '"' + node.replace('"', '\\"') + '"'
