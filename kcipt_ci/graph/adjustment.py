"""Covariates to adjust for, by the generalised adjustment criterion (Perković, Textor, Kalisch and Maathuis 2018).

Z is valid for the effect of x on y in every graph of a class if

1. every path from x to y that may be causal starts with a visible arrow out of x;
2. Z holds no possible descendant of a node on such a path; and
3. Z blocks every other path from x to y on which each node is known to be a collider or known not to be.

If any set is valid, so are the possible ancestors of x and y that 2 allows. The theory takes every unshielded triple
that is not drawn as a collider to be none. A search may leave one undecided, and then a path counts both ways.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence

import networkx as nx
import pandas as pd

from kcipt_ci.graph.marks import ARROW, TAIL, marks_of

Passes = Callable[[Hashable, Hashable, Hashable], bool]  # whether the tests show an unshielded triple to be no collider


class NoAdjustmentError(Exception):
    """No set is valid in every graph of the class. The message says why."""


class Adjustment:
    """A partially directed graph, or with `hidden_causes` a PAG."""

    def __init__(self, names: Sequence[Hashable], edges: pd.DataFrame, hidden_causes: bool, passes: Passes) -> None:
        self._names, self._hidden_causes, self._passes = names, hidden_causes, passes
        self._around: dict[Hashable, set[Hashable]] = {name: set() for name in names}
        self._heads: set[tuple[Hashable, Hashable]] = set()  # a node with an arrowhead, and the edge's other end
        self._arcs = nx.DiGraph()
        self._arcs.add_nodes_from(names)
        lines = nx.Graph()
        for source, target, kind in zip(edges["source"], edges["target"], edges["kind"], strict=True):
            self._around[source].add(target)
            self._around[target].add(source)
            ends = marks_of(kind)
            self._heads |= {
                end for end, mark in zip(((source, target), (target, source)), ends, strict=True) if mark is ARROW
            }
            (self._arcs if ends == (TAIL, ARROW) else lines).add_edge(source, target)
        undecided = {
            b for b in names if any(self._is_undecided(a, b, c) for a in self._around[b] for c in self._around[b])
        }
        # Near an undecided triple, a shielded one is no longer sure to have a short cut of known status.
        self._unsure = set().union(*(nx.node_connected_component(lines, b) for b in undecided))

    def find(self, x: Hashable, y: Hashable) -> list[Hashable]:
        """Return a valid set from which no member can be dropped."""
        before = nx.ancestors(self._arcs, x) | {x}
        reach = {c: self._reach([c], before, True) for c in self._around[x] - before if (x, c) not in self._heads}
        first = [c for c in self._names if y in reach.get(c, ())]
        for c in first:
            if not self._arcs.has_edge(x, c):
                raise NoAdjustmentError(
                    f"the edge between {x!r} and {c!r} is not directed, so it may carry the effect or confound it. "
                    "If you know its direction, require it"
                )
            if self._hidden_causes and not self._is_visible(x, c):
                raise NoAdjustmentError(f"a hidden common cause of {x!r} and {c!r} is not ruled out")
        if y in self._around[x] and y not in first:
            raise NoAdjustmentError(f"{x!r} does not cause {y!r}, and no set blocks the edge between them")
        allowed = set(self._names).difference({x, y}, *(reach[c] for c in first))
        for pool in (self._reach([x, y], set(), False), {c for c in self._around[x] if not self._arcs.has_edge(x, c)}):
            if self._blocks(chosen := pool & allowed, x, y, first):
                # The treatment's neighbours go first, since the outcome's make an estimate more precise.
                order = sorted(chosen, key=lambda name: (name in self._around[y], self._names.index(name)))
                while spare := [n for n in order if n in chosen and self._blocks(chosen - {n}, x, y, first)][:1]:
                    chosen -= set(spare)
                return [name for name in self._names if name in chosen]
        raise NoAdjustmentError("a path that is not causal stays open, whatever is adjusted for")

    def _reach(self, starts: Iterable[Hashable], avoid: set[Hashable], down: bool) -> set[Hashable]:
        """Return the possible descendants or ancestors. A shortest directed path has no shielded triple."""
        frontier = [(node, node) for node in starts]
        seen = set(frontier)
        while frontier:
            a, b = frontier.pop()
            for c in self._around[b] - avoid - {a} - (self._around[a] if a != b else set()):
                if (b, c) not in seen and ((b, c) if down else (c, b)) not in self._heads:
                    seen.add((b, c))
                    frontier.append((b, c))
        return {node for _, node in seen}

    def _is_visible(self, x: Hashable, c: Hashable) -> bool:
        """Some node not adjacent to c reaches x through colliders that are all parents of c (Zhang 2008)."""
        frontier, seen = [x], {x, c}
        while frontier:
            collider = frontier.pop()
            for node in self._around[collider] - seen:
                if (collider, node) in self._heads:
                    if node not in self._around[c]:
                        return True
                    if (node, collider) in self._heads and self._arcs.has_edge(node, c):
                        seen.add(node)
                        frontier.append(node)
        return False

    def _is_open(self, a: Hashable, b: Hashable, c: Hashable) -> bool:
        """Return whether the marks at b leave it open if the triple is a collider."""
        return not (self._arcs.has_edge(b, a) or self._arcs.has_edge(b, c) or {(b, a), (b, c)} <= self._heads)

    def _is_undecided(self, a: Hashable, b: Hashable, c: Hashable) -> bool:
        return a != c and c not in self._around[a] and self._is_open(a, b, c) and not self._passes(a, b, c)

    def _blocks(self, given: set[Hashable], x: Hashable, y: Hashable, first: list[Hashable]) -> bool:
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
                    goes_on = b in opening if {(b, a), (b, c)} <= self._heads else b not in given
                elif self._is_undecided(a, b, c) or (c in self._around[a] and b in self._unsure):
                    goes_on = True
                else:
                    goes_on = c not in self._around[a] and b not in given
                if goes_on and (b, c) not in seen:
                    seen.add((b, c))
                    frontier.append((b, c))
        return True
