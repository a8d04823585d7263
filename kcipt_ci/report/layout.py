"""Where a picture's boxes and curves go. Lengths are in points."""

import textwrap
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

from kcipt_ci._utils.types import Array
from kcipt_ci.graph.edges import Direction, direction
from kcipt_ci.graph.labels import labels, printable
from kcipt_ci.report import layers, routing, style

FONT = 10.0
_WRAP = 22  # characters
_LEAST_WIDTH = 300.0  # of a row of small parts
_APART = 22.0  # between parts of the graph that no edge joins
_MISSING = object()


class Link(NamedTuple):
    """`leaning` is 1 if an open edge leans towards the end of its path, and −1 if towards the start."""

    kind: str
    stroke: style.Stroke
    path: Array
    leaning: int


@dataclass
class Scene:
    """Boxes with their texts, the links between them, and texts without a box: lags, probabilities and headings.

    `owners` has, for each box, the index of its variable among the names.
    """

    texts: list[str]
    centres: Array
    halves: Array
    links: list[Link]
    captions: list[tuple[str, Array]]
    owners: list[int]


class _Bundle(NamedTuple):
    """Edges of one kind between two boxes, drawn as one."""

    source: int
    target: int
    kind: str
    stroke: style.Stroke
    caption: str
    direction: Direction


def records(names: Sequence[Any], edges: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the edges' rows, with the very objects of `names` at their ends, so that `is` can compare those.

    NaN does not equal itself, and pandas may turn one missing name into another, such as None into NaN or NaT. An edge
    that was added without a lag has lag 0.
    """
    exact, loose = ({_key(name, typed): name for name in names} for typed in (True, False))

    def own(name: Hashable) -> Any:
        return exact[key] if (key := _key(name, True)) in exact else loose[_key(name, False)]

    rows = zip(edges.to_dict("records"), edges["source"], edges["target"], edges["lag"], strict=True)
    return [
        row | {"source": own(source), "target": own(target), "lag": 0 if pd.isna(lag) else int(lag)}
        for row, source, target, lag in rows
    ]


def _key(name: Hashable, typed: bool) -> Hashable:
    """Return a key that equals itself even if the name is NaN. If `typed`, None, NaN, NaT and NA get distinct keys."""
    if isinstance(name, tuple):
        return tuple(_key(part, typed) for part in name)
    return (_MISSING, str(name) if typed else "") if pd.isna(name) is True else name


def summary(
    names: list[Any],
    edges: list[dict[str, Any]],
    renamed: Mapping[Hashable, str] | None = None,
    tiers: Sequence[Sequence[Hashable]] = (),
) -> Scene:
    """One box per variable, in layers. An edge carries its lags and its probability, and a box its own lags.

    Each of the `tiers` stands in one column.
    """
    place = {name: i for i, name in enumerate(names)}
    text = _texts(names, [edge for edge in edges if place[edge["source"]] != place[edge["target"]]], renamed)
    texts, lagged = [text[name] for name in names], any(edge["lag"] for edge in edges)
    alike = defaultdict(list)
    for edge in edges:
        a, b = place[edge["source"]], place[edge["target"]]
        alike[a, b, edge["kind"]].append(edge)
    bundles = []
    for (a, b, kind), group in alike.items():
        group.sort(key=lambda edge: edge["lag"])
        caption = ", ".join(_caption(edge, lagged, group if a != b else [edge]) for edge in group)
        caption = caption and _wrap(caption)
        if a == b:
            texts[a] += f"\nown lag {caption}" + ("" if kind == "-->" else f" ({kind})")
        else:  # the arrow is drawn as its strongest lag is
            stroke = max(map(style.stroke, group), key=lambda each: each.width)
            bundles.append(_Bundle(a, b, kind, stroke, caption, direction(group[0])))
    stacks = [stack for tier in tiers if (stack := [place[name] for name in tier if name in place])]
    leader = {box: box for box in place.values()} | {box: stack[0] for stack in stacks for box in stack}
    flow = _flow(leader, [stack[0] for stack in stacks], bundles)
    parts = [[box for box in leader if leader[box] in part] for part in nx.weakly_connected_components(flow)]
    parts = sorted(filter(None, parts), key=len, reverse=True)
    return _packed([_part(part, texts, bundles, flow, leader, stacks) for part in parts])


def _caption(edge: dict[str, Any], lagged: bool, group: list[dict[str, Any]]) -> str:
    """An arrow's line cannot show a sign or a caution in which the edges of its `group` differ, so their lags do."""
    chance = "" if edge["kind"] == "o-o" else style.probability_text(edge)
    sign = style.sign_text(edge) * (len({style.stroke(each).colour for each in group}) > 1)
    mark = "?" * (bool(style.cautions(edge)) and not all(map(style.cautions, group)))
    return f"{edge['lag']}{sign}{mark}" + f" ({chance})" * bool(chance) if lagged else chance


def caption_key(edges: list[dict[str, Any]], scene: Scene) -> list[str]:
    """Say what the numbers on the edges of a summary graph are."""
    if not any(edge["lag"] for edge in edges):
        return ["numbers: probability of direction"]
    keys = {
        "+−": "+ or −: that lag's sign",
        "?": "?: that lag is unsure",
        "(": "in brackets: probability of direction",
    }
    shown = "".join(text for text, _ in scene.captions)
    return ["numbers: lags", *(text for marks, text in keys.items() if set(marks) & set(shown))]


def _leaning(kind: str, way: Direction) -> int:
    """Return the leaning to draw. Only "---" shows one: on a PAG, a hollow arrowhead could be taken for a mark."""
    return way.way * (kind == "---")


def _flow(leader: dict[int, int], order: list[int], bundles: list[_Bundle]) -> nx.DiGraph:
    """Choose which end of each edge stands on the left: the likelier cause, unless that would close a cycle.

    `leader` maps each box to the box that represents its tier, or to itself. `order` lists the tiers' leaders from left
    to right.
    """
    flow = nx.empty_graph(len(leader), nx.DiGraph)
    nx.add_path(flow, order)
    for bundle in sorted(bundles, key=lambda bundle: bundle.direction.precedence):
        a, b = (leader[bundle.source], leader[bundle.target])[:: bundle.direction.way or 1]
        flow.add_edge(*((b, a) if nx.has_path(flow, b, a) else (a, b)))
    return flow


def _part(
    members: list[int],
    texts: list[str],
    bundles: list[_Bundle],
    flow: nx.DiGraph,
    leader: dict[int, int],
    stacks: list[list[int]],
) -> Scene:
    """Lay out one connected part. Each caption takes a place of its own along its edge, so that none is covered.

    An edge within a tier loops out to the right, and has its caption near the turn.
    """
    local = {member: i for i, member in enumerate(members)}
    own = [bundle for bundle in bundles if bundle.source in local]
    shown = [texts[member] for member in members]
    placed = [bundle.caption * (leader[bundle.source] != leader[bundle.target]) for bundle in own]
    captions = list(filter(None, placed))
    sizes = [*map(half_size, shown), *(np.subtract(half_size(text), (4, 9)) for text in captions)]
    ways = [1 if flow.has_edge(leader[bundle.source], leader[bundle.target]) else -1 for bundle in own]
    places = iter(range(len(members), len(sizes)))
    chains = [
        [local[bundle.source], *([next(places)] if caption else []), local[bundle.target]][::way]
        for bundle, caption, way in zip(own, placed, ways, strict=True)
    ]
    tiers = [[local[box] for box in stack] for stack in stacks if stack[0] in local]
    centres, halves, paths = layers.arrange(np.array(sizes), chains, tiers)
    links = [
        Link(each.kind, each.stroke, path[::way], _leaning(each.kind, each.direction))
        for each, path, way in zip(own, paths, ways, strict=True)
    ]
    n = len(members)
    texts_at = list(zip(captions, centres[n:], strict=True))
    for bundle, caption, path in zip(own, placed, paths, strict=True):
        if bundle.caption != caption:
            texts_at.append((bundle.caption, _free_place(bundle.caption, path, texts_at)))
    return Scene(shown, centres[:n], halves[:n], links, texts_at, members)


def _free_place(caption: str, path: Array, others: list[tuple[str, Array]]) -> Array:
    """Return the point nearest to a loop's turn at which its caption covers the fewest `others`."""

    def cost(j: int) -> tuple[int, int]:
        covered = ((abs(path[j] - at) < np.add(half_size(caption), half_size(text)) - 8).all() for text, at in others)
        return sum(map(bool, covered)), abs(j - len(path) // 2)

    return np.asarray(path[min(range(len(path) // 4, 3 * len(path) // 4), key=cost)])


def bounds(scene: Scene) -> tuple[Array, Array]:
    boxes = [scene.centres - scene.halves, scene.centres + scene.halves]
    captions = [at + side * np.array(half_size(text)) for text, at in scene.captions for side in (-1, 1)]
    points = np.vstack([*boxes, *captions, *(link.path for link in scene.links)])
    return points.min(0), points.max(0)


def _packed(parts: list[Scene]) -> Scene:
    """Set the parts in rows, like words on a page."""
    frames = list(map(bounds, parts))
    sizes = np.array([high - low + _APART for low, high in frames])
    page = max(sizes[:, 0].max(), np.sqrt(3 * sizes[1:].prod(1).sum()), _LEAST_WIDTH)
    x = top = bottom = 0.0
    moved = []
    for part, (low, high), (width, height) in zip(parts, frames, sizes, strict=True):
        if x + width > page:
            x, top = 0.0, bottom
        moved.append((part, np.array([x - low[0], top - high[1]])))
        x, bottom = x + width, min(bottom, top - height)
    return Scene(
        [text for part in parts for text in part.texts],
        np.vstack([part.centres + shift for part, shift in moved]),
        np.vstack([part.halves for part in parts]),
        [link._replace(path=link.path + shift) for part, shift in moved for link in part.links],
        [(text, at + shift) for part, shift in moved for text, at in part.captions],
        [owner for part in parts for owner in part.owners],
    )


def unrolled(
    names: list[Any], edges: list[dict[str, Any]], lags: Sequence[int], renamed: Mapping[Hashable, str] | None = None
) -> Scene:
    """One row per variable and one column per lag searched, each edge repeated wherever it fits.

    An edge that skips a column takes a lane between two of its rows.
    """
    steps, text = [0, *lags], _texts(names, edges, renamed)
    place: dict[tuple[Hashable, int], int] = {node: i for i, node in enumerate(product(names, steps))}
    cells = [(-column, row, 0) for row, column in product(range(len(names)), range(len(steps)))]  # 0: no lane
    lanes: Counter[tuple[int, int]] = Counter()
    drawn = [(edge, shift) for edge in edges for shift in steps if edge["lag"] + shift in steps]
    drawn.sort(key=lambda each: -each[0]["lag"])  # the longest take the outer lanes
    chains = []
    for edge, shift in drawn:
        a, b = place[edge["source"], edge["lag"] + shift], place[edge["target"], shift]
        (first, top, _), (last, bottom, _), chain = cells[a], cells[b], [a]
        for column in range(first + 1, last):
            below = int(np.ceil(np.interp(column, (first, last), (top, bottom))))
            lanes[column, below] += 1
            chain.append(len(cells))
            cells.append((column, below, lanes[column, below]))
        chains.append([*chain, b])
    texts, (columns, rows, lane) = [text[name] for name, _ in place], np.array(cells).T
    half = np.max(list(map(half_size, texts)), 0)
    half[1] = max(half[1], routing.port_heights(chains, columns).max())
    gap = routing.PORT * (max(lanes.values(), default=0) + 1.5)
    pitch = 2 * half + (2 * routing.STUB + 50 + 4 * len(names), gap)
    centres = np.c_[columns * pitch[0], -rows * pitch[1] + (lane > 0) * (half[1] + gap - lane * routing.PORT)]
    halves = np.where(lane[:, None], 0, half)
    paths = routing.curves(chains, columns, centres, halves)
    links = [
        Link(edge["kind"], style.stroke(edge), path, _leaning(edge["kind"], direction(edge)))
        for (edge, _), path in zip(drawn, paths, strict=True)
    ]
    above = (centres + halves)[:, 1].max() + 1.5 * FONT
    headings = [(f"t − {lag}" if lag else "t", np.array([-i * pitch[0], above])) for i, lag in enumerate(steps)]
    owners = [box // len(steps) for box in place.values()]
    return Scene(texts, centres[: len(texts)], halves[: len(texts)], links, headings, owners)


def _texts(
    names: list[Any], edges: list[dict[str, Any]], renamed: Mapping[Hashable, str] | None
) -> dict[Hashable, str]:
    """Return the text of each variable's box: its name, and the level to which the signs of these edges refer."""
    texts = {name: _wrap(label) for name, label in labels(names).items()}
    texts |= {name: "\n".join(map(_wrap, printable(text).split("\n"))) for name, text in (renamed or {}).items()}
    for name, level in style.levels(edges).items():
        texts[name] += "\n" + _wrap(f"= {printable(level)}")
    return texts


def _wrap(label: str) -> str:
    return textwrap.fill(label, _WRAP) or " "


def text_width(line: str) -> float:
    """Err on the wide side, so that a label fits in whichever font draws it."""

    def width(letter: str) -> float:
        wide = unicodedata.east_asian_width(letter) in "WF" or letter in "MWmw@%"
        return 1.05 if wide else 0.78 if letter.isupper() else 0.66

    return FONT * sum(map(width, line))


def half_size(text: str) -> tuple[float, float]:
    lines = text.split("\n")
    return max(map(text_width, lines)) / 2 + 6, FONT * 1.25 * len(lines) / 2 + 5
