"""A graph as numbered nodes around a treatment and an outcome, with the variables that the user has chosen."""

from collections.abc import Hashable, Iterator, Sequence
from numbers import Integral
from typing import Any, Self

import networkx as nx

from kcipt_ci._utils.validation import as_list, check_integer, position
from kcipt_ci.effect.model import Model
from kcipt_ci.exceptions import InputError
from kcipt_ci.graph.adjustment import Adjustment
from kcipt_ci.graph.edges import Edge
from kcipt_ci.graph.marks import ARROW, CIRCLE, TAIL, End, Mark, MarkedGraph, marks_of
from kcipt_ci.graph.nodes import Arc, Nodes, name_order

_PAST = "the more distant past"

Place = tuple[Hashable, int]  # a variable, and how many steps it lies before the outcome


class Window:
    """The treatment is node `x` and the outcome node `y`. A series is unrolled as far back as the treatment's parents.

    Attributes
    ----------
    places, node
        Each node's place, and the reverse.
    by
        The node whose levels are subgroups. It is in `include` too.
    marked
        The nodes that the graph marks as adjusted. They are in `include` too.
    earlier, later
        The nodes that knowledge or time puts before the treatment, and those that it may make its effects.
    remote
        The nodes further before the treatment than the longest lag, which only an older link reaches.
    measured
        The nodes that have a column, and are not in `exclude`.
    """

    def __init__(
        self,
        model: Model,
        treatment: Any,
        outcome: Any,
        lag: int | None = None,
        include: Any = None,
        exclude: Any = None,
        by: Any = None,
    ) -> None:
        self.model = model
        treatment, outcome = self._find(treatment, "treatment"), self._find(outcome, "outcome")
        self.lag = lag = self._checked_lag(treatment, outcome, lag)
        if treatment == outcome and not lag:
            raise ValueError(f"treatment and outcome are both {outcome!r}. Name two different variables.")
        self._depth = lag + max([0, *model.lags, *(edge[3] for edge in model.edges)])
        names = [*sorted(model.names, key=name_order), *model.unmeasured]
        self.places: list[Place] = [(name, back) for back in range(self._depth + 1) for name in names] + [(_PAST, 0)]
        self.node = {place: node for node, place in enumerate(self.places[:-1])}
        self.unmeasured = {n for place, n in self.node.items() if place[0] in model.unmeasured} | {len(self.node)}
        self.x, self.y = self.node[treatment, lag], self.node[outcome, 0]
        self.by = None if by is None else self.node[self._find(by, "by"), lag]
        self.include, self.exclude = self._listed(include, "include", [lag]), self._listed(exclude, "exclude", None)
        self.include |= set() if self.by is None else {self.by}
        self.measured = set(self.node.values()) - self.unmeasured - self.exclude
        self.earlier = {self.node[name, lag] for name in model.known_before(treatment)}
        self.earlier.update(node for (_, back), node in self.node.items() if back > lag)
        self.remote = {node for (_, back), node in self.node.items() if back > lag + max(model.lags, default=0)}
        self.take(model)
        self._check_choices()
        self.marked = {self.node[name, 0] for name in model.adjusted} - self.exclude - {self.x, self.y}
        self.include |= self.marked

    def take(self, model: Model) -> Self:
        """Put the question to this model's edges."""
        self.model = model
        self.marks = {end: mark for edge in model.edges for end, mark in self.marks_of(edge)}
        after, arcs = model.known_after(self.places[self.x][0]), self.rule().arcs
        later = [node for (name, back), node in self.node.items() if name in after and back <= self.lag]
        self.later = {node for (_, back), node in self.node.items() if back < self.lag}
        self.later = self.later.union(later, *(nx.descendants(arcs, node) for node in later)) - self.unmeasured
        return self

    def label(self, node: int) -> Hashable:
        """Return the node as users see it: a name, or (name, lag) in a time series."""
        return self.places[node] if self.model.lags else self.places[node][0]

    def describe(self, arc: Arc, link: str = " → ") -> str:
        return link.join(repr(self.label(node)) for node in arc)

    def rule(self, assumed: Sequence[Arc] = (), opened: Sequence[End] = (), measured: bool = False) -> Adjustment:
        """Return the criterion on the graph with the `assumed` arcs, and with circles at the `opened` ends."""
        model, directed = self.model, {end: m for a, b in assumed for end, m in (((a, b), TAIL), ((b, a), ARROW))}
        if assumed and model.closed:
            edges = model.closed([(self.places[a][0], self.places[b][0]) for a, b in assumed])
            directed = {end: mark for edge in edges for end, mark in self.marks_of(edge)}
        nodes = Nodes(tuple(map(self.label, range(len(self.places)))), (), 0, 0)
        graph = MarkedGraph.from_marks(nodes, self.marks | directed | dict.fromkeys(opened, CIRCLE), model.is_pag)
        exogenous = {node for (name, _), node in self.node.items() if name in model.exogenous}
        unmeasured = set() if measured and not model.is_pag else self.unmeasured
        is_complete = model.is_complete and not (assumed or model.lags)
        return Adjustment(graph, self.passes, is_complete, unmeasured, exogenous, {self.x: self.earlier})

    def passes(self, a: int, b: int, c: int) -> bool:
        return not self.model.lags and self.model.passes(self.label(a), self.label(b), self.label(c))

    def marks_of(self, edge: Edge) -> Iterator[tuple[End, Mark]]:
        """Yield the marks of an edge's copy at each time step. One node stands for all sources before the window."""
        source, target, kind, lag = edge
        for back in range(self._depth + 1):
            a, b = self.node.get((source, back + lag), len(self.node)), self.node[target, back]
            drawn = "-->" if a == len(self.node) else "o-o" if kind == "---" else kind
            yield from zip(((a, b), (b, a)), marks_of(drawn), strict=True)

    def _find(self, name: Any, argument: str) -> Hashable:
        if isinstance(name, Hashable) and name in self.model.unmeasured:
            raise ValueError(f"{argument}: {name!r} is unmeasured. Name a column of the table.")
        return self.model.names[position(self.model.names, name, argument)]

    def _checked_lag(self, treatment: Hashable, outcome: Hashable, lag: int | None) -> int:
        """Check `lag`, or choose it if it is None.

        The default is the least total lag of a possibly causal path from the treatment to the outcome. Without such a
        path, it is the shortest lag that was searched.
        """
        if lag is not None:
            check_integer("lag", lag, 0)
            if lag and not self.model.lags:
                raise InputError("lag belongs to a time series. Search with max_lag, or drop it.", "max_lag")
            return int(lag)
        if not self.model.lags:
            return 0
        steps = nx.MultiDiGraph()
        for source, target, kind, back in (edge for edge in self.model.edges if edge not in self.model.undrawn):
            for a, b, mark in zip((source, target), (target, source), marks_of(kind)[: 1 + (not back)], strict=False):
                steps.add_edges_from([(a, b)] * (mark is not ARROW), weight=back)
        lengths = nx.single_source_dijkstra_path_length(steps, treatment) if treatment in steps else {}
        return int(lengths[outcome]) if treatment != outcome and outcome in lengths else self.model.lags[0]

    def _listed(self, items: Any, argument: str, lags: list[int] | None) -> set[int]:
        """Return the nodes that `include` or `exclude` names.

        In a time series an item is (name, lag), or a bare name. A bare name stands for that variable at each of `lags`,
        or at every lag if `lags` is None.
        """
        found: set[int] = set()
        is_one = isinstance(items, tuple) and (items in self.model.names or self._is_place(items))
        for item in [items] if is_one else as_list(items):
            if self._is_place(item):
                if item not in self.node:
                    raise ValueError(f"{argument}: the lag of {item!r} must be from 0 to {self._depth}.")
                found.add(self.node[item])
            else:
                found.update(self.node[self._find(item, argument), back] for back in lags or range(self._depth + 1))
        return found

    def _is_place(self, item: Any) -> bool:
        is_pair = isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], Integral)
        return bool(self.model.lags) and is_pair and item[0] in self.model.names

    def _check_choices(self) -> None:
        refused = {
            "is the treatment or the outcome": {self.x, self.y},
            "is excluded too": self.exclude,
            "comes after the treatment, by knowledge or in time, so it may be an effect of it": self.later,
            "is an effect of the treatment, by the graph": nx.descendants(self.rule().arcs, self.x) & {self.by},
        }
        for reason, nodes in refused.items():
            if self.by is not None and self.by in nodes:
                raise ValueError(
                    f"by: {self.label(self.by)!r} {reason}. Name a variable that is set before the treatment."
                )
            if wrong := self.include & nodes:
                raise ValueError(f"include: {self.label(min(wrong))!r} {reason}. Take it out of include.")
