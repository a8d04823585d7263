"""What the attributes of nodes and edges mean, in every format that has them.

An attribute that changes the graph's meaning is honoured or refused. The rest, such as colours, are ignored.
"""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from kcipt_ci.graph.convert import name_and_lag
from kcipt_ci.graph.edges import mirrored
from kcipt_ci.graph.labels import by_label
from kcipt_ci.graph.matrices import Drawing, Edge

Attributes = Mapping[Any, Any]
Link = tuple[Any, Any, str, Attributes]  # the two ends, the kind that holds unless an attribute gives one, and those
Place = tuple[Hashable, int]  # a name and a lag

# The status that each word gives a node. dagitty also has the single letters.
STATUSES = {"latent": "latent", "unobserved": "latent", "selected": "selected", "adjusted": "adjusted"}
ABBREVIATIONS = {"l": "latent", "u": "latent", "s": "selected", "a": "adjusted"}
OF_EDGES = ("kind", "lag", "type", "directed", "dir", "arrowhead", "arrowtail")

_TRUTHS = dict.fromkeys(("true", "yes", "1", "1.0"), True) | dict.fromkeys(("false", "no", "0", "0.0"), False)
_TYPES = {"bidirected": "<->", "undirected": "---"}
_ARROWHEAD = re.compile(r"(o?[lr]?(normal|vee|tee)|(half)?open|empty)+")  # Graphviz's shapes that point forwards
_CLEAR = ("transparent", "invis")  # colours that hide an edge
_NUMBERED = re.compile(r"n?[0-9]+")  # the ids that programs make up


def read(
    nodes: Mapping[Any, Attributes],
    links: Iterable[Link],
    names: Sequence[Hashable],
    argument: str,
    places: Mapping[Any, tuple[str, int]] | None = None,
) -> Drawing:
    """Return the graph on the table's `names`. A node named like "x(t-1)" is x at that lag, unless it is a column.

    `places` has the text and the lag of each node whose id does not spell them.
    """
    known = by_label(names) | {name: name for name in names}
    nodes = {node: _stated(attributes) for node, attributes in nodes.items()}
    place = {node: _place(node, attributes, known, argument) for node, attributes in nodes.items()}
    place |= {node: (known.get(text, text), lag) for node, (text, lag) in (places or {}).items()}
    links = [link for link in links if is_edge(link[3])]
    ids: dict[Place, Any] = {}
    for node in (end for link in links for end in link[:2]):
        if is_invisible(nodes[node]):
            raise ValueError(f"{argument}: an edge ends at the invisible node {node!r}. Join the variables directly.")
        if (other := ids.setdefault(place[node], node)) != node:
            raise ValueError(
                f"{argument}: the nodes {other!r} and {node!r} both stand for {place[node][0]!r}. Make them one node."
            )
    having: dict[str, set[Hashable]] = {status: set() for status in STATUSES.values()}
    for node, attributes in nodes.items():
        for status in _statuses(attributes, f"{argument}: the node {node!r}"):
            having[status].add(place[node][0])
    if having["selected"]:
        raise ValueError(
            f"{argument} marks {min(having['selected'], key=str)!r} as selected. Selecting rows by a variable can "
            "bias every test and effect, and kcipt_ci cannot allow for that. Use rows that were not selected by it, "
            "and remove the mark."
        )
    is_unrolled = any(lag for _, lag in ids)
    edges = [_between(edge(*link, argument), place, is_unrolled, argument) for link in links]
    return Drawing(edges, latents=frozenset(having["latent"]), adjusted=frozenset(having["adjusted"]))


def edge(source: Any, target: Any, kind: str, attributes: Attributes, argument: str) -> Edge:
    """Return the edge as its attributes describe it. It has the `kind` if they give none."""
    stated, subject = _stated(attributes), f"{argument}: the edge between {source!r} and {target!r}"
    if clipped := [key for key in ("lhead", "ltail") if key in stated]:
        raise ValueError(f"{subject} ends at a cluster, by {clipped[0]}. Draw an edge for each node that it means.")
    kinds = {}
    if "directed" in stated:
        kind = kinds["directed"] = "-->" if _is_true(stated, "directed", subject) else "---"
    if (word := str(stated.get("type")).lower()) in _TYPES:
        kind = kinds["type"] = _TYPES[word]
    if "kind" in stated:
        kinds["kind"] = str(stated["kind"])
    if not stated.keys().isdisjoint(("dir", "arrowhead", "arrowtail")):
        kinds["dir or its arrowheads"] = _as_drawn(kind, stated, subject)
    if len(set(kinds.values())) > 1:
        both = " and ".join(f"{each!r} by its {key}" for key, each in kinds.items())
        raise ValueError(f"{subject} is {both}. Remove the attribute that is wrong.")
    return Edge(source, target, next(iter(kinds.values()), kind), stated.get("lag"))


def is_edge(attributes: Attributes) -> bool:
    """Return whether an edge can be seen. People add hidden ones to arrange a picture."""
    return not (is_invisible(attributes) or str(attributes.get("color")) in _CLEAR)


def is_invisible(attributes: Attributes) -> bool:
    return "invis" in str(attributes.get("style"))


def _stated(attributes: Attributes) -> dict[str, Any]:
    """Return the attributes that have a value, under lower-case keys. networkx leaves DOT's quotes on a value."""
    bare = (
        (str(key).strip().lower(), value[1:-1] if isinstance(value, str) and re.fullmatch('"[^"]*"', value) else value)
        for key, value in attributes.items()
    )
    return {key: value for key, value in bare if (value if isinstance(value, str) else pd.isna(value) is not True)}


def _is_true(stated: Attributes, key: str, subject: str) -> bool:
    if (truth := _TRUTHS.get(str(stated[key]).lower())) is None:
        raise ValueError(f"{subject} has {key}={stated[key]!r}. Write true or false.")
    return truth


def _statuses(stated: Attributes, subject: str) -> set[str]:
    found = {status for word, status in STATUSES.items() if word in stated and _is_true(stated, word, subject)}
    if "observed" in stated and not _is_true(stated, "observed", subject):  # DoWhy's spelling
        found.add("latent")
    if isinstance(roles := stated.get("roles"), set) and "adjustment" in roles:  # pgmpy's
        found.add("adjusted")
    return found


def _place(node: Any, stated: Attributes, known: Mapping[Any, Hashable], argument: str) -> Place:
    """A node goes by whichever of its id, `label` and `name` is a column. If none is, a numbered id gives way."""
    texts = [node, *(str(stated[key]) for key in ("label", "name") if key in stated)]
    places = [name_and_lag(text, known) for text in texts]
    columns = [place for place in places if place[0] in known]
    if others := [name for name, _ in columns if name != columns[0][0]]:
        raise ValueError(
            f"{argument}: the node {node!r} may be the column {columns[0][0]!r} or, by its label, {others[0]!r}. "
            "Make its id and its label agree."
        )
    return columns[0] if columns else places[-1 if _NUMBERED.fullmatch(str(node)) else 0]


def _between(drawn: Edge, place: Mapping[Any, Place], is_unrolled: bool, argument: str) -> Edge:
    """Return an edge between ids as one between names, written from its earlier end."""
    (source, source_lag), (target, target_lag) = place[drawn.source], place[drawn.target]
    if not is_unrolled:
        return drawn._replace(source=source, target=target)
    lag = abs(source_lag - target_lag)
    if lag and drawn.lag is not None and pd.to_numeric(drawn.lag, errors="coerce") != lag:
        raise ValueError(
            f"{argument}: the edge between {drawn.source!r} and {drawn.target!r} has lag={drawn.lag!r}, and its ends "
            f"have the lag {lag}. Remove the attribute."
        )
    if source_lag < target_lag:
        return Edge(target, source, mirrored(drawn.kind), lag)
    return Edge(source, target, drawn.kind, lag or drawn.lag or 0)


def _as_drawn(kind: str, stated: Attributes, subject: str) -> str:
    """In Graphviz, `dir` says which ends of an edge have a mark, and `arrowtail` and `arrowhead` give their shapes."""
    way = stated.get("dir", "none" if kind == "---" else "forward")
    if way not in ("forward", "back", "both", "none"):
        raise ValueError(f"{subject} has dir={way!r}. Write forward, back, both or none.")

    def mark(key: str, end: str, arrowhead: str) -> str:
        shape = str(stated.get(key, "normal")) if way in (end, "both") else "none"
        if found := {"none": "-", "odot": "o"}.get(shape, arrowhead if _ARROWHEAD.fullmatch(shape) else ""):
            return found
        raise ValueError(f"{subject} has {key}={shape!r}, which has no causal meaning. Write normal, none or odot.")

    return f"{mark('arrowtail', 'back', '<')}-{mark('arrowhead', 'forward', '>')}"
