"""Where a picture's boxes and curves go. Lengths are in points."""

import textwrap
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from kcipt_ci._utils.types import Array

FONT = 10.0
_WRAP = 22  # characters
_GAP = 44.0  # between boxes: room for two marks and a lag
_BENDS = (0.0, 0.16, -0.16, 0.3, -0.3, 0.45, -0.45, 0.65, -0.65)


@dataclass
class Scene:
    """Boxes with their texts, links between them as (box, box, kind, label, by shape), and free-standing headings."""

    texts: list[str]
    centres: Array
    halves: Array
    links: list[tuple[int, int, str, str, bool]]
    headings: list[tuple[str, Array]]


def summary(names: list[Any], edges: pd.DataFrame) -> Scene:
    """One box per variable, round a circle. An edge carries its lags, and a box its variable's own."""
    lags: dict[tuple[Hashable, Hashable, str, bool], list[int]] = {}
    for row in edges.to_dict("records"):
        lags.setdefault((row["source"], row["target"], row["kind"], row["basis"] == "shape"), []).append(row["lag"])
    skeleton = nx.Graph()
    skeleton.add_nodes_from(names)
    skeleton.add_edges_from(link[:2] for link in lags)
    place = {name: i for i, name in enumerate(nx.dfs_preorder_nodes(skeleton))}  # neighbours sit side by side
    texts, links = [_wrap(name) for name in place], []
    for (source, target, kind, by_shape), each in lags.items():
        label = ", ".join(map(str, sorted(each))) if edges["lag"].any() else ""
        if source == target:
            texts[place[source]] += f"\nown lag {label}" + ("" if kind == "-->" else f" ({kind})")
        else:
            links.append((place[source], place[target], kind, label, by_shape))
    halves = np.array([_half_size(text) for text in texts])
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(texts)) / len(texts)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    apart = np.abs(circle[:, None] - circle) + 1e-9
    needed = ((halves[:, None] + halves + _GAP * min(1, 20 / len(texts))) / apart).min(2)
    np.fill_diagonal(needed, 60)
    return Scene(texts, circle * needed.max(), halves, links, [])


def unrolled(names: list[Any], edges: pd.DataFrame, lags: Sequence[int]) -> Scene:
    """One row per variable and one column per lag searched, each edge repeated wherever it fits."""
    steps = [0, *lags]
    place = {(name, lag): i for i, (name, lag) in enumerate((name, lag) for name in names for lag in steps)}
    texts = [_wrap(name) for name, _ in place]
    halves = np.array([_half_size(text) for text in texts])
    pitch = 2 * halves.max(0) + np.array([2.2, 1]) * _GAP
    centres = np.array([(-steps.index(lag), -names.index(name)) for name, lag in place]) * pitch
    links = [
        (
            place[row["source"], row["lag"] + shift],
            place[row["target"], shift],
            row["kind"],
            "",
            row["basis"] == "shape",
        )
        for row in edges.to_dict("records")
        for shift in steps
        if row["lag"] + shift in steps
    ]
    headings = [(f"t − {lag}" if lag else "t", np.array([-i, 0.8]) * pitch) for i, lag in enumerate(steps)]
    return Scene(texts, centres, halves, links, headings)


def curves(scene: Scene) -> Iterator[Array]:
    """Yield each link's path from border to border, bent as little as clears the other boxes and links."""
    t = np.linspace(0, 1, 400)[:, None]
    taken: set[tuple[int, int, float]] = set()
    both_ways = {(a, b) for a, b, *_ in scene.links} & {(b, a) for a, b, *_ in scene.links}
    for a, b, *_ in scene.links:
        start, end = scene.centres[a], scene.centres[b]
        normal = (end - start)[::-1] * [-1, 1]
        options = []
        for bend in _BENDS[(a, b) in both_ways :]:
            path = (1 - t) * start + t * end + 2 * t * (1 - t) * bend * normal
            inside = (np.abs(path[:, None] - scene.centres) < scene.halves + 2).all(2)
            faults = np.delete(inside.any(0), [a, b]).sum() + 9 * ((a, b, bend) in taken)
            options.append((faults, bend, path[~inside[:, [a, b]].any(1)]))
            if not faults:
                break
        _, bend, path = min(options, key=lambda option: option[0])
        taken |= {(a, b, bend), (b, a, -bend)}
        yield path


def _wrap(name: Any) -> str:
    return textwrap.fill(str(name), _WRAP) or " "


def _half_size(text: str) -> tuple[float, float]:
    """Err on the wide side, so that a label fits in whichever font draws it."""

    def width(letter: str) -> float:
        wide = unicodedata.east_asian_width(letter) in "WF" or letter in "MWmw@%"
        return 1.05 if wide else 0.78 if letter.isupper() else 0.66

    lines = text.split("\n")
    return FONT * max(sum(map(width, line)) for line in lines) / 2 + 6, FONT * 1.25 * len(lines) / 2 + 5
