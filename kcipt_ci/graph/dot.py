"""Graphviz's DOT language. pydot parses it, and leaves the scope of defaults and subgraphs to this module."""

import html
import io
import re
from collections import ChainMap
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from kcipt_ci.graph import attributes
from kcipt_ci.graph.matrices import Drawing

STAMP = "kcipt_ci format_version"  # starts the comment of a file whose edges' labels are lags
STRING = r'"(?:\\.|[^"\\])*"'
COMMENT = r"//[^\n]*|/\*.*?\*/|(?<!\S)#[^\n]*"

_HTML = r"<(?!-)(?:[^<>]|<[^<>]*>)*>"
_TOKEN = re.compile(rf"{STRING}|{COMMENT}|{_HTML}|<-|-[->]|-?[0-9.]+(?!\w)|[\w.]+|\S|\n", re.DOTALL)
_KEYWORDS = ("strict", "graph", "digraph", "subgraph", "node", "edge")
_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
_LAST = "\0"  # names a graph that is put after the text, since pydot stops without a word at what it cannot parse
_AND = "\0"  # joins a list of nodes, which pydot does not know, into one id


def quoted(label: str) -> str:
    return '"' + label.translate(str.maketrans(_ESCAPES)) + '"'


def unquoted(token: str) -> str:
    """Undo `quoted`. Text without quotes stays as it is."""
    plain = {escape: letter for letter, escape in _ESCAPES.items()}
    return re.sub(r"\\.", lambda match: plain.get(match[0], match[0]), token[1:-1]) if token[:1] == '"' else token


def has_foreign_edges(text: str, is_directed: bool) -> bool:
    """Return whether the text has an edge that only dagitty allows, such as `<->`, or `--` in a digraph."""
    return not {"<-", "@", "--" if is_directed else "->"}.isdisjoint(_TOKEN.findall(text))


def read(text: str, names: Sequence[Hashable], argument: str) -> Drawing:
    graph = _Graph(_parsed(text, argument))
    links, is_ours = list(graph.links.values()), graph.comment.startswith(STAMP)
    for node, stated in graph.nodes.items():
        if (label := stated.pop("label", "")) and not is_ours:  # in a label, \l ends a line and \N is the id
            stated["label"] = html.unescape(str(label).replace("\\l", "\n").replace("\\N", node)).strip("\r\n")
    if is_ours and any(stated.get("label") for *_, stated in links):
        for *_, stated in links:
            stated["lag"] = stated.get("label") or 0
    return attributes.read(graph.nodes, links, names, argument)


def _parsed(text: str, argument: str) -> Any:
    import pydot

    with redirect_stdout(io.StringIO()) as printed:  # pydot prints its errors
        graphs = pydot.graph_from_dot_data(" ".join(_simplified(text)) + f'\ngraph "{_LAST}" {{}}')
    if not graphs:
        line = re.search(r"line:([0-9]+)", printed.getvalue())
        raise ValueError(
            f"{argument} is not valid DOT{f', at line {line[1]} or below' if line else ''}. Close its braces and "
            "brackets, and put a name with other signs than letters and digits in double quotes."
        )
    if len(graphs) != 2 or unquoted(graphs[1].get_name() or "") != _LAST:
        raise ValueError(f"{argument} goes on after the closing brace of its first graph. Give one graph alone.")
    return graphs[0]


def _simplified(text: str) -> Iterator[str]:
    """Yield the tokens with every id in quotes, and without comments and semicolons.

    pydot refuses some valid DOT: a semicolon between attributes, a negative id, a list of nodes, and the attribute
    `name` that igraph writes.
    """
    in_brackets = False
    for token in _TOKEN.findall(text):
        in_brackets = token == "[" or (in_brackets and token != "]")
        if token == ";" or re.fullmatch(COMMENT, token, re.DOTALL):
            yield "\n" * token.count("\n")
        elif token == "," and not in_brackets:
            yield f'+ "{_AND}" +'
        elif re.fullmatch(_HTML, token):
            yield quoted(re.sub("<[^<>]*>", "", token[1:-1]).strip())
        elif re.fullmatch(r"-?[\w.]+", token) and token.lower() not in _KEYWORDS:
            yield quoted(token)
        else:
            yield token


@dataclass
class _Scope:
    """A graph or subgraph: the defaults that hold in it so far, its nodes, and its subgraphs by name."""

    defaults: dict[str, ChainMap[str, Any]]
    members: dict[str, None] = field(default_factory=dict)
    inner: dict[str, "_Scope"] = field(default_factory=dict)


class _Graph:
    """Runs the statements in order. A default holds for what is made after it, until its subgraph closes."""

    def __init__(self, parsed: Any) -> None:
        self.nodes: dict[str, dict[str, Any]] = {}
        self.links: dict[Hashable, tuple[str, str, str, dict[str, Any]]] = {}
        self._kind, self._is_strict = "-->" if parsed.get_type() == "digraph" else "---", parsed.get_strict()
        self._run(parsed, scope := _Scope({word: ChainMap() for word in ("graph", "node", "edge")}))
        self.comment = str((scope.defaults["graph"] | _stated(parsed)).get("comment"))

    def _run(self, graph: Any, scope: _Scope) -> None:
        import pydot

        statements = [*graph.get_nodes(), *graph.get_edges(), *graph.get_subgraphs()]
        last: Any = None
        targets: Collection[str] = ()
        for each in sorted(statements, key=lambda statement: statement.get_sequence()):
            if isinstance(each, pydot.Subgraph):
                self._subgraph(each, scope)
            elif isinstance(each, pydot.Edge):
                # pydot splits a -> {...} -> b into two edges that share the subgraph, which must run only once.
                sources = targets if each.get_source() is last else self._end(each.get_source(), scope)
                targets = self._end(last := each.get_destination(), scope)
                for source, target in product(sources, targets):
                    self._join(source, target, _stated(each), scope)
            elif (name := each.get_name()) in scope.defaults:
                scope.defaults[name].update(_stated(each))
            else:
                for node in self._named(name, scope):
                    self.nodes[node] |= _stated(each)

    def _end(self, end: Any, scope: _Scope) -> Collection[str]:
        """Return the nodes at one end of an edge, which may be a subgraph."""
        import pydot

        return self._named(end, scope) if isinstance(end, str) else self._subgraph(pydot.Subgraph(obj_dict=end), scope)

    def _subgraph(self, graph: Any, outer: _Scope) -> Collection[str]:
        """Return the subgraph's nodes. One that has a name may be opened again."""
        scope = _Scope({word: defaults.new_child() for word, defaults in outer.defaults.items()})
        if graph.get_name():
            scope = outer.inner.setdefault(graph.get_name(), scope)
        self._run(graph, scope)
        outer.members |= scope.members
        return scope.members

    def _named(self, listed: str, scope: _Scope) -> list[str]:
        """Return the nodes of a list such as `a:port, b`, and make those that are new."""
        parts = re.findall(STRING, listed, re.DOTALL) or [listed]
        first, *ports = (unquoted(part).split(_AND) for part in parts)
        nodes = first + [node for port in ports for node in port[1:]]
        for node in nodes:
            self.nodes.setdefault(node, dict(scope.defaults["node"]))
            scope.members[node] = None
        return nodes

    def _join(self, source: str, target: str, stated: dict[str, Any], scope: _Scope) -> None:
        """In a strict graph, or under the same `key`, a second statement of an edge changes the first."""
        ends = (source, target) if self._kind == "-->" else frozenset((source, target))
        key = ends, None if self._is_strict else stated.get("key", len(self.links))
        self.links.setdefault(key, (source, target, self._kind, dict(scope.defaults["edge"])))[3].update(stated)


def _stated(statement: Any) -> dict[str, Any]:
    """Return the attributes without their quotes. One without a value is read as dagitty reads it."""
    found: dict[str, Any] = {}
    for key, value in statement.get_attributes().items():
        word = unquoted(key)
        found |= {attributes.ABBREVIATIONS.get(word, word): True} if value is None else {word: unquoted(value)}
    return found
