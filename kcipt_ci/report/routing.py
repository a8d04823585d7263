"""Curves between boxes that stand in columns. Lengths are in points.

A curve is horizontal inside a column, where it has a place of its own (a dummy node; see `layers`), and bends only
between columns. So it crosses no box. A port is the point at which an edge meets the side of a place.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kcipt_ci._utils.types import Array

PORT = 10.0  # between the ends of edges on one side of a box: an arrowhead's width
STUB = 11.0  # the level stretch at a box, which holds a mark
LOOP = 45.0  # the most that an edge within a column bulges
_T = np.linspace(0, 1, 25)[:, None]
_BEZIER = np.hstack([(1 - _T) ** 3, 3 * _T * (1 - _T) ** 2, 3 * _T**2 * (1 - _T), _T**3])


def port_heights(chains: Sequence[Sequence[int]], column: Array) -> Array:
    """Return the half height that each place needs to give every edge its own port."""
    counts = np.zeros((len(column), 2))
    for chain in chains:
        for a, b in pairwise(chain):
            counts[a, int(column[b] >= column[a])] += 1
            counts[b, int(column[a] >= column[b])] += 1
    return np.asarray(counts.max(1) * PORT / 2)


def curves(chains: Sequence[Sequence[int]], column: Array, centres: Array, halves: Array) -> list[Array]:
    """Return a path along each chain of places, from border to border. Within a column it loops out to the right."""
    reach = {c: halves[column == c, 0].max() + STUB for c in set(column)}
    sides = defaultdict(list)
    for i, chain in enumerate(chains):
        for a, b in pairwise(chain):
            for here, there in ((a, b), (b, a)):
                rise = centres[there, 1] - centres[here, 1]
                # Loops take the outer ports, the shortest outermost, so that they nest.
                rank = (np.sign(rise), -rise) if column[here] == column[there] else (0, rise)
                sides[here, 1 if column[there] >= column[here] else -1].append((rank, i))
    ports = {}
    for (place, side), ends in sides.items():
        for k, (_, i) in enumerate(sorted(ends)):
            ports[place, side, i] = centres[place, 1] + (k - (len(ends) - 1) / 2) * PORT

    def end(place: int, other: int, i: int, bulge: float) -> Array:
        """The point on the border, the one where the column ends, and the curve's control point."""
        side = 1 if column[other] >= column[place] else -1
        out = np.array([halves[place, 0], reach[column[place]], reach[column[place]] + bulge])
        return np.asarray(np.c_[centres[place, 0] + side * out, np.full(3, ports[place, side, i])])

    paths = []
    for i, chain in enumerate(chains):
        pieces = []
        for a, b in pairwise(chain):
            across, up = np.abs(centres[b] - centres[a])
            bulge = (across - reach[column[a]] - reach[column[b]]) * 0.4 if across else LOOP * up / (up + 120)
            start, stop = end(a, b, i, bulge), end(b, a, i, bulge)
            pieces += [start[:1], _BEZIER @ np.vstack([start[1:], stop[:0:-1]]), stop[:1]]
        paths.append(np.vstack(pieces))
    return paths
