"""GML and GraphML as networkx graphs. networkx parses them, and what it would drop becomes an attribute."""

import io
from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

import networkx as nx

from kcipt_ci.graph.attributes import OF_EDGES

# yEd's marks at the end of an edge, as Graphviz's shapes
_SHAPES = dict.fromkeys(("standard", "delta", "white_delta", "plain", "short", "concave", "convex"), "normal")
_SHAPES |= {"t_shape": "tee", "transparent_circle": "odot"}
_WAYS = {"last": "forward", "first": "back"}  # GML's `arrow`, as Graphviz's `dir`


def gml(text: str, argument: str) -> nx.Graph:
    """In GML an id is a number that only edges use, so a node that has a label or a name goes by that."""
    try:
        graph = nx.parse_gml(text, label=None)
    except (nx.NetworkXError, AttributeError, TypeError) as error:  # the last two come from a value of the wrong type
        raise ValueError(f"{argument} is not GML that networkx can read ({error}). Correct it.") from None
    for *_, stated in graph.edges(data=True):
        if isinstance(drawn := stated.get("graphics"), Mapping):
            if "sourceArrow" in drawn or "targetArrow" in drawn:
                stated |= _arrows(drawn.get("sourceArrow"), drawn.get("targetArrow"))
            elif "arrow" in drawn:
                stated["dir"] = _WAYS.get(drawn["arrow"], drawn["arrow"])
    numbered = {node: stated for node, stated in graph.nodes(data=True) if isinstance(node, int)}
    texts = {node: str(stated.get("label", stated.get("name", node))) for node, stated in numbered.items()}
    if len({texts.get(node, node) for node in graph}) < len(graph):
        raise ValueError(f"{argument} has two nodes with the same label. Give each a label of its own.")
    return nx.relabel_nodes(graph, texts)


def graphml(content: str | bytes, argument: str) -> nx.MultiDiGraph:
    """Return a directed graph whatever the file says, in which an undirected edge has an attribute that says so."""
    try:
        root = ElementTree.fromstring(content.lstrip())
        marks = _take_marks(root)
        graph = nx.read_graphml(io.BytesIO(ElementTree.tostring(root)), force_multigraph=True)
    except (SyntaxError, nx.NetworkXError, LookupError, ValueError) as error:
        raise ValueError(f"{argument} is not valid GraphML ({error}). Correct it.") from None
    if len(root.findall("{*}graph")) > 1 or graph.number_of_edges() < len(marks):
        raise ValueError(f"{argument} holds several graphs, side by side or nested. Give one graph alone.")
    for *_, number, stated in graph.edges(keys=True, data=True):
        if not stated.get("kind"):
            stated |= marks[number] | stated
    return graph


def _take_marks(root: ElementTree.Element) -> list[dict[str, Any]]:
    """Number the edges and make each directed, since networkx refuses a mixed graph. Return the marks that each had."""
    marks: list[dict[str, Any]] = []
    for key in root.iterfind("{*}key"):
        if key.get("for", "all") == "all":  # networkx drops the default of such a key
            key.set("for", "edge" if key.get("attr.name") in OF_EDGES else "node")
    for graph in root.iterfind(".//{*}graph"):
        default = "true" if graph.get("edgedefault") == "directed" else "false"
        graph.set("edgedefault", "directed")
        for edge in graph.iterfind("{*}edge"):
            edge.set("id", str(len(marks)))
            is_directed, drawn = edge.attrib.pop("directed", default) in ("true", "1"), edge.find(".//{*}Arrows")
            if drawn is not None:
                marks.append(_arrows(drawn.get("source"), drawn.get("target")))
            else:
                marks.append({} if is_directed else {"directed": False})
    return marks


def _arrows(*ends: str | None) -> dict[str, Any]:
    """Return yEd's marks at the source and at the target as Graphviz's attributes."""
    tail, head = (_SHAPES.get(end, end) if end else "none" for end in ends)
    return {"dir": "both", "arrowtail": tail, "arrowhead": head}
