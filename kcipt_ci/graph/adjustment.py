"""Covariates to adjust for, by the generalised adjustment criterion (Perković, Textor, Kalisch and Maathuis 2018).

Z is valid for the effect of x on y in every graph of a class if

1. every path from x to y that may be causal starts with a visible arrow out of x;
2. Z holds no possible descendant of a node on such a path; and
3. Z blocks every other path from x to y on which each node is known to be a collider or known not to be.

If any set is valid, so are the possible ancestors of x and y that 2 allows. The theory takes every unshielded triple
that is not drawn as a collider to be none. A search may leave one undecided, and then a path counts both ways.
"""

from collections.abc import Iterable

import networkx as nx

from kcipt_ci.graph.marks import ARROW, TAIL, MarkedGraph, Passes


class NoAdjustmentError(Exception):
    """No set is valid in every graph of the class. The message says why."""


class Adjustment:
    """The adjustment sets of a partially directed graph or a PAG, without lags.

    A graph is `complete` if it has every mark that the rules draw from its colliders.
    """

    def __init__(self, graph: MarkedGraph, passes: Passes, complete: bool = True) -> None:
        self._graph, self._passes = graph, passes
        self._around = around = graph.around
        lines = nx.Graph(link for link in graph.links if not (self._is_arc(*link) or self._is_arc(*link[::-1])))
        undecided = {b for b in around if any(self._is_undecided(a, b, c) for a in around[b] for c in around[b])}
        # Near an undecided triple or a withheld mark, a shielded triple may have no short cut of known status.
        near = (nx.node_connected_component(lines, b) for b in undecided)
        self._unsure = set().union(*near) if complete else set(around)

    def _is_arc(self, a: int, b: int) -> bool:
        return self._graph.mark(a, b) is TAIL and self._has_head(b, a)

    def _has_head(self, node: int, other: int) -> bool:
        return self._graph.mark(node, other) is ARROW

    def _collides(self, a: int, b: int, c: int) -> bool:
        return self._has_head(b, a) and self._has_head(b, c)

    def find(self, x: int, y: int) -> list[int]:
        """Return a valid set from which no member can be dropped."""
        name, arcs = self._graph.nodes.name, nx.DiGraph(end for end in self._graph.ends() if self._is_arc(*end))
        arcs.add_node(x)
        before = nx.ancestors(arcs, x) | {x}
        reach = {c: self._reach([c], before, True) for c in self._around[x] - before if not self._has_head(x, c)}
        first = sorted(c for c in reach if y in reach[c])
        for c in first:
            if not self._is_arc(x, c):
                raise NoAdjustmentError(
                    f"the edge between {name(x)!r} and {name(c)!r} is not directed, so it may carry the effect or "
                    "confound it. If you know its direction, require it"
                )
            if self._graph.hidden_causes and not self._is_visible(x, c):
                raise NoAdjustmentError(f"a hidden common cause of {name(x)!r} and {name(c)!r} is not ruled out")
        if y in self._around[x] and y not in first:
            raise NoAdjustmentError(f"{name(x)!r} does not cause {name(y)!r}, and no set blocks the edge between them")
        allowed = set(self._around).difference({x, y}, *(reach[c] for c in first))
        for pool in (self._reach([x, y], set(), False), {c for c in self._around[x] if not self._is_arc(x, c)}):
            if self._blocks(chosen := pool & allowed, x, y, first):
                # The treatment's neighbours go first, since the outcome's make an estimate more precise.
                order = sorted(chosen, key=lambda node: (node in self._around[y], node))
                while spare := [n for n in order if n in chosen and self._blocks(chosen - {n}, x, y, first)][:1]:
                    chosen -= set(spare)
                return sorted(chosen)
        raise NoAdjustmentError("a path that is not causal stays open, whatever is adjusted for")

    def _reach(self, starts: Iterable[int], avoid: set[int], down: bool) -> set[int]:
        """Return the possible descendants or ancestors. A shortest directed path has no shielded triple."""
        frontier = [(node, node) for node in starts]
        seen = set(frontier)
        while frontier:
            a, b = frontier.pop()
            for c in self._around[b] - avoid - {a} - (self._around[a] if a != b else set()):
                if (b, c) not in seen and not (self._has_head(b, c) if down else self._has_head(c, b)):
                    seen.add((b, c))
                    frontier.append((b, c))
        return {node for _, node in seen}

    def _is_visible(self, x: int, c: int) -> bool:
        """Some node not adjacent to c reaches x through colliders that are all parents of c (Zhang 2008)."""
        frontier, seen = [x], {x, c}
        while frontier:
            collider = frontier.pop()
            for node in self._around[collider] - seen:
                if self._has_head(collider, node):
                    if node not in self._around[c]:
                        return True
                    if self._has_head(node, collider) and self._is_arc(node, c):
                        seen.add(node)
                        frontier.append(node)
        return False

    def _is_open(self, a: int, b: int, c: int) -> bool:
        """Return whether the marks at b leave it open if the triple is a collider."""
        return not (self._is_arc(b, a) or self._is_arc(b, c) or self._collides(a, b, c))

    def _is_undecided(self, a: int, b: int, c: int) -> bool:
        return a != c and c not in self._around[a] and self._is_open(a, b, c) and not self._passes(a, b, c)

    def _blocks(self, given: set[int], x: int, y: int, first: list[int]) -> bool:
        """Walk from x along every edge but those to `first`, as far as the set lets a walk go."""
        opening = self._reach(given, set(), False)
        frontier = [(x, b) for b in self._around[x].difference(first)]
        seen = set(frontier)
        while frontier:
            a, b = frontier.pop()
            if b == y:
                return False
            for c in self._around[b] - {a, x}:
                if not self._is_open(a, b, c):
                    goes_on = b in opening if self._collides(a, b, c) else b not in given
                elif self._is_undecided(a, b, c) or (c in self._around[a] and b in self._unsure):
                    goes_on = True
                else:
                    goes_on = c not in self._around[a] and b not in given
                if goes_on and (b, c) not in seen:
                    seen.add((b, c))
                    frontier.append((b, c))
        return True
