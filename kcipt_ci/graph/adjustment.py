"""Covariates to adjust for, by the generalised adjustment criterion (Perković, Textor, Kalisch and Maathuis 2018).

Z is valid for the effect of x on y in every graph of a class if

1. every path from x to y that may be causal starts with a visible arrow out of x;
2. Z holds no possible descendant of a node on such a path; and
3. Z blocks every other path from x to y on which each node is known to be a collider or known not to be.

If any set is valid, so is the set of the possible ancestors of x and y that condition 2 allows. The theory assumes that
an unshielded triple is a non-collider unless it is drawn as a collider. A search may leave a triple undecided, and then
a path through it must be blocked whether or not it is a collider.

The valid set with the least variance is that of the parents of y and of its mediators that condition 2 allows (Henckel,
Perković and Maathuis 2022).
"""

from collections.abc import Collection, Iterable, Mapping, Set

import networkx as nx

from kcipt_ci.graph.marks import ARROW, TAIL, MarkedGraph, Passes
from kcipt_ci.graph.mixed import closure


class NoAdjustmentError(Exception):
    """No set is valid in every graph of the class. The message says why."""


class OpenEdgeError(NoAdjustmentError):
    """The treatment's edge with the `neighbour` may carry the effect or confound it."""

    def __init__(self, message: str, neighbour: int) -> None:
        super().__init__(message)
        self.neighbour = neighbour


class ReversedError(NoAdjustmentError):
    """The outcome causes the treatment directly."""


class Adjustment:
    """The adjustment sets of a partially directed graph or a PAG, without lags.

    A graph is `complete` if it has every mark that the orientation rules derive from its colliders. No adjustment set
    holds an `unmeasured` node. An arrow out of an `exogenous` node is taken as visible, that is, as unconfounded.
    `earlier` gives, for some nodes, those that they are known not to cause.
    """

    def __init__(
        self,
        graph: MarkedGraph,
        passes: Passes,
        complete: bool = True,
        unmeasured: Set[int] = frozenset(),
        exogenous: Set[int] = frozenset(),
        earlier: Mapping[int, Set[int]] | None = None,
    ) -> None:
        self._earlier = earlier or {}
        self._graph, self._passes, self._unmeasured, self._exogenous = graph, passes, unmeasured, exogenous
        self.arcs = nx.DiGraph(end for end in graph.ends() if self._is_arc(*end))
        self.arcs.add_nodes_from(graph.around)
        self._around = around = graph.around
        lines = nx.Graph(link for link in graph.links if not (self._is_arc(*link) or self._is_arc(*link[::-1])))
        undecided = {b for b in around if any(self._is_undecided(a, b, c) for a in around[b] for c in around[b])}
        # `_blocks` skips a shielded triple of unknown status, because a shorter path of definite status can replace it.
        # That may fail near an undecided triple or a withheld mark, so `_unsure` has the nodes where it must not skip.
        near = (nx.node_connected_component(lines, b) for b in undecided)
        self._unsure = set().union(*near) if complete else set(around)

    def _is_arc(self, a: int, b: int) -> bool:
        return self._graph.mark(a, b) is TAIL and self._has_head(b, a)

    def _has_head(self, node: int, other: int) -> bool:
        return self._graph.mark(node, other) is ARROW

    def _collides(self, a: int, b: int, c: int) -> bool:
        return self._has_head(b, a) and self._has_head(b, c)

    def find(
        self,
        x: int,
        y: int,
        include: Set[int] = frozenset(),
        exclude: Set[int] = frozenset(),
        optional: Set[int] | None = None,
    ) -> list[int]:
        """Return a valid set that has all of `include` and none of `exclude`, and from which no other can be dropped.

        If `optional` is given, the parents of the outcome and of its mediators are kept as well, for precision. Those
        in `optional` are kept only if the set needs them to be valid.
        """
        name, (first, forbidden) = self._graph.nodes.name, self._causal_paths(x, y)
        if wrong := include & forbidden:
            raise NoAdjustmentError(
                f"{name(min(wrong))!r} is to be included, and may be an effect of {name(x)!r} on a path to {name(y)!r} "
                "or beyond. If it comes before the treatment, put it in an earlier tier"
            )
        allowed = set(self._around) - {x, y} - forbidden - exclude - self._unmeasured
        kept = set(include) if optional is None else (self._predictors(x, y, allowed) - optional) | include
        near = {c for c in self._around[x] if not self._is_arc(x, c)}
        for pool in (self._reach([x, y, *include], set(), False), near | kept, near):
            if self._blocks(chosen := pool & allowed | include, x, y, first):
                # Optional nodes are dropped first. Of the others, the outcome's neighbours are dropped last, since they
                # make an estimate more precise.
                order = sorted(chosen - kept, key=lambda n: (n not in (optional or ()), n in self._around[y], n))
                while drop := next(([n] for n in order if n in chosen and self._blocks(chosen - {n}, x, y, first)), []):
                    chosen -= set(drop)
                return sorted(chosen)
        cause = "through a hidden cause" if self._graph.hidden_causes else "that is not causal"
        raise NoAdjustmentError(f"a path {cause} stays open, whatever is adjusted for")

    def widened(self, x: int, y: int, valid: set[int], wanted: set[int]) -> set[int]:
        """Return the `valid` set with all of the `wanted` nodes, or else with each in turn that keeps it valid."""
        if self.is_valid(x, y, valid | wanted):
            return valid | wanted
        for node in sorted(wanted):
            valid = valid | {node} if self.is_valid(x, y, valid | {node}) else valid
        return valid

    def instruments(self, x: int, y: int) -> dict[int, list[int]]:
        """Return the parents of x that reach y only through it, each with a set that blocks its other paths."""
        found, allowed = {}, set(self._around) - self.may_cause(x) - self._unmeasured - {y}
        for z in sorted(allowed.intersection(self.arcs.pred[x])):
            if self._cuts(given := self._reach([y, z], {x}, False) & allowed - {z}, z, y, [x], {x}):
                for node in sorted(given):
                    given -= {node} if self._cuts(given - {node}, z, y, [x], {x}) else set()
                found[z] = sorted(given)
        return found

    def is_valid(self, x: int, y: int, given: Collection[int]) -> bool:
        try:
            first, forbidden = self._causal_paths(x, y)
        except NoAdjustmentError:
            return False
        return forbidden.isdisjoint(given) and self._blocks(set(given), x, y, first)

    def may_cause(self, x: int) -> set[int]:
        """Return x and its possible descendants."""
        return self._reach([x], self._before(x), True)

    def _before(self, x: int) -> set[int]:
        return {*nx.ancestors(self.arcs, x), *self._earlier.get(x, ())}

    def mediators(self, x: int, y: int) -> set[int]:
        """Return the nodes that may lie on a causal path from x to y. They hold y, unless there is no such path."""
        after = self.may_cause(x) - {x}
        return after & self._reach([y], {x}, False) if y in after else set()

    def open_neighbours(self, x: int) -> list[int]:
        return sorted(c for c in self._around[x] if not (self._has_head(x, c) or self._has_head(c, x)))

    def _predictors(self, x: int, y: int, allowed: set[int]) -> set[int]:
        """Return the possible parents of y that are `allowed` and cannot be effects of x or y.

        Any other possible parent but x is replaced by its own possible parents, recursively.
        """
        usable = allowed - self.may_cause(x) - self.may_cause(y)

        def parents(node: int) -> set[int]:
            return set() if node in usable else {c for c in self._around[node] - {x} if not self._has_head(c, node)}

        return closure([y], parents) & usable

    def _causal_paths(self, x: int, y: int) -> tuple[list[int], set[int]]:
        """Check condition 1. Return the second nodes of the paths that may be causal, and the nodes that 2 forbids."""
        name, before = self._graph.nodes.name, self._before(x) | {x}
        reach = {c: self._reach([c], before, True) for c in self._around[x] - before if not self._has_head(x, c)}
        first = sorted(c for c in reach if y in reach[c])
        for c in sorted(first, key=lambda c: c != y):
            if self._graph.hidden_causes and not (self._is_arc(x, c) and self._is_visible(x, c)):
                raise NoAdjustmentError(f"a hidden common cause of {name(x)!r} and {name(c)!r} is not ruled out")
            if not self._is_arc(x, c):
                raise OpenEdgeError(
                    f"the edge between {name(x)!r} and {name(c)!r} is not directed, so it may carry the effect or "
                    "confound it. If you know its direction, require it",
                    c,
                )
        if y in self._around[x] and y not in first:
            message = f"{name(x)!r} does not cause {name(y)!r}, and no set blocks the edge between them"
            if y in before:
                raise ReversedError(message)
            raise NoAdjustmentError(f"{message}, which may be a hidden cause's")
        return first, set[int]().union(*(reach[c] for c in first))

    def _reach(self, starts: Iterable[int], avoid: set[int], down: bool) -> set[int]:
        """Return the `starts` and their possible descendants if `down`, and otherwise their possible ancestors.

        Only unshielded paths are followed, since a shortest directed path has no shielded triple.
        """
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
        """Return whether x → c is visible, so that no hidden cause can confound it (Zhang 2008).

        It is if some node not adjacent to c has an edge into x, or a path into x through colliders that are all parents
        of c.
        """
        if x in self._exogenous:
            return True
        frontier, seen = [x], {x, c, *self._unmeasured}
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
        """Return whether the marks leave it unknown whether b is a collider between a and c."""
        return not (self._is_arc(b, a) or self._is_arc(b, c) or self._collides(a, b, c))

    def _is_undecided(self, a: int, b: int, c: int) -> bool:
        return a != c and c not in self._around[a] and self._is_open(a, b, c) and not self._passes(a, b, c)

    def _holds_parents(self, given: set[int], x: int) -> bool:
        """Return whether the set holds all of x's parents, which must be known, and no possible effect of x.

        Without hidden causes, such a set is valid in every DAG. With them, the answer is always False.
        """
        near = self._around[x].difference(self.arcs.succ[x])
        is_known = not self._graph.hidden_causes and near <= given.intersection(self.arcs.pred[x])
        return is_known and given.isdisjoint(self.may_cause(x))

    def _blocks(self, given: set[int], x: int, y: int, first: list[int]) -> bool:
        """Check condition 3: that the set blocks every walk from x to y that does not start through `first`."""
        return self._holds_parents(given, x) or self._cuts(given, x, y, first, set())

    def _cuts(self, given: set[int], x: int, y: int, first: list[int], avoid: set[int]) -> bool:
        """Return whether the set blocks every such walk that has no node in `avoid`."""
        opening = self._reach(given, set(), False)
        frontier = [(x, b) for b in self._around[x].difference(first)]
        seen = set(frontier)
        while frontier:
            a, b = frontier.pop()
            if b == y:
                return False
            for c in self._around[b] - {a, x} - avoid:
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
