"""What the user knows beforehand, and the order of time."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import networkx as nx

from kcipt_ci._utils.validation import as_list, listing
from kcipt_ci.exceptions import InputError
from kcipt_ci.graph.experiments import Experiments
from kcipt_ci.graph.nodes import Nodes, Pair, pair

Link = tuple[Hashable, Hashable, int]  # a source, a target and a lag


@dataclass(frozen=True)
class Background:
    """The user's knowledge by name, as a result keeps it. `exogenous` includes the context, if that is a node."""

    tiers: tuple[tuple[Hashable, ...], ...] = ()
    exogenous: tuple[Hashable, ...] = ()
    required: tuple[Link, ...] = ()
    forbidden: tuple[Link, ...] = ()


class Knowledge:
    """Background knowledge, queried by node number. Each rule holds at every shift in time.

    `context` names a variable that nothing causes. Nothing causes the `exogenous` ones either, apart from their own
    past and the experiments that name them as targets, and a hidden cause can link them only to each other.
    """

    def __init__(
        self,
        nodes: Nodes,
        tiers: Any = None,
        required: Any = None,
        forbidden: Any = None,
        context: Any = None,
        hidden_causes: bool = False,
        experiments: Experiments | None = None,
        exogenous: Any = None,
    ) -> None:
        self.nodes, self.hidden_causes, self.experiments = nodes, hidden_causes, experiments
        self._context = None if context is None else nodes.find(context, "context")
        self._exogenous = {nodes.find(name, "exogenous") for name in as_list(exogenous)}
        self._tier: dict[int, int] = {}
        for level, tier in enumerate(as_list(tiers)):
            for name in as_list(tier):
                if self._tier.setdefault(nodes.find(name, "tiers"), level) != level:
                    raise ValueError(f"tiers: {name!r} is in two tiers. Put it in one.")
        self.has_tiers = len(set(self._tier.values())) > 1
        self.limits_sets = self.has_tiers or bool(self._exogenous)
        first_lag = min(nodes.reported, default=0)
        self._required = set(self._links(required, "required", range(first_lag, first_lag + 1)))
        self._forbidden = set(self._links(forbidden, "forbidden", range(nodes.max_lag + 1)))
        self.required_pairs = {pair(nodes.at(source, lag), target) for source, target, lag in self._required}
        self._check()

    def by_name(self) -> Background:
        names, order = self.nodes.names, sorted(range(len(self.nodes.names)), key=lambda v: min(self.nodes.members[v]))
        levels = sorted(set(self._tier.values()))
        return Background(
            tuple(tuple(names[v] for v in order if self._tier.get(v) == level) for level in levels),
            tuple(names[v] for v in order if v in self._exogenous or v == self._context),
            *(
                tuple((names[a], names[b], lag) for a, b, lag in sorted(each))
                for each in (self._required, self._forbidden)
            ),
        )

    def _links(self, links: Any, argument: str, usual_lags: range) -> Iterator[tuple[int, int, int]]:
        for link in as_list(links):
            parts = as_list(link)
            if len(parts) not in (2, 3) or parts[2:] not in ([], *([lag] for lag in (0, *self.nodes.reported))):
                raise InputError(
                    f"{argument} must be a list of (source, target) pairs, or of (source, target, lag) with a lag "
                    f"from 0 to max_lag, and among lags= if that is given; got {link!r}.",
                    "max_lag",
                    "lags",
                )
            source, target = (self.nodes.find(name, argument) for name in parts[:2])
            lags = [int(lag) for lag in parts[2:] or usual_lags]
            if source == target and lags == [0]:
                raise ValueError(f"{argument}: {link!r} joins a column to itself.")
            yield from ((source, target, lag) for lag in lags)

    def _check(self) -> None:
        names = self.nodes.names
        for source, target, lag in self._required:
            if self.is_exogenous(target) and not self._may_move_exogenous(source, target):
                raise ValueError(
                    f"The knowledge contradicts itself: {names[source]!r} → {names[target]!r} is required, "
                    f"but {names[target]!r} is exogenous, so nothing causes it. Remove one of the two."
                )
            if self.forbids(self.nodes.at(source, lag), target):
                raise ValueError(
                    f"The knowledge contradicts itself: {names[source]!r} → {names[target]!r} is required, "
                    "but forbidden, or ruled out by the tiers or the context. Remove one of the two."
                )
        order = nx.DiGraph((source, target) for source, target, lag in self._required if not lag)
        order.add_edges_from((a, b) for a in self._tier for b in self._tier if self._tier[a] < self._tier[b])
        if not nx.is_directed_acyclic_graph(order):
            cycle = listing(names[source] for source, _ in nx.find_cycle(order))
            raise ValueError(
                f"The knowledge contradicts itself: required edges and tiers form a cycle through {cycle}."
            )
        arcs = [(source, target) for source, target, _ in self._required]
        if self.experiments:
            arcs += [(self.experiments.context, target) for target in self.experiments.targets]
        if path := self.describe_paths_back(arcs):
            raise ValueError(
                f"The knowledge contradicts itself: required edges or interventions lead to an earlier tier by {path}."
            )

    def _link(self, source: int, target: int) -> tuple[int, int, int]:
        nodes = self.nodes
        return nodes.variable(source), nodes.variable(target), nodes.lag(source) - nodes.lag(target)

    def requires(self, source: int, target: int) -> bool:
        return self._link(source, target) in self._required

    def tier(self, node: int) -> int | None:
        return self._tier.get(self.nodes.variable(node))

    def is_exogenous(self, node: int) -> bool:
        return self.nodes.variable(node) in self._exogenous

    def both_exogenous(self, a: int, b: int) -> bool:
        """Return whether nothing causes either of two different variables. One of them may be the context."""
        ends = {self.nodes.variable(a), self.nodes.variable(b)}
        return len(ends) == 2 and all(end in self._exogenous or end == self._context for end in ends)

    def _may_move_exogenous(self, source: int, target: int) -> bool:
        experiments = self.experiments
        return source == target or bool(experiments and source in experiments.nodes and target in experiments.targets)

    def may_be_ancestor(self, source: int, target: int) -> bool:
        """Return whether time, the tiers and the variables without a cause allow a directed path between two nodes."""
        a, b, lag = self._link(source, target)
        later = a in self._tier and b in self._tier and self._tier[a] > self._tier[b]
        uncaused = b == self._context or (b in self._exogenous and not self._may_move_exogenous(a, b))
        return not (lag < 0 or later or uncaused)

    def forbids(self, source: int, target: int) -> bool:
        return not self.may_be_ancestor(source, target) or self._link(source, target) in self._forbidden

    def may_condition_on(self, link: Pair, nodes: Iterable[int]) -> set[int]:
        """Return those of the `nodes` that a test of the pair may hold fixed: none in a tier later than both ends.

        If any set separates a pair, so does the part of it that is among their ancestors (Tian, Paz and Pearl 1998).
        """
        if not self.limits_sets:
            return set(nodes)
        a, b = link
        return {node for node in nodes if self.may_be_ancestor(node, a) or self.may_be_ancestor(node, b)}

    def leads_back(self, arcs: Iterable[Pair]) -> Callable[[int, int], bool]:
        """Return a test of whether a → b lies on a path of `arcs` from a later tier to an earlier one.

        The arc itself need not be among them. Only paths whose inner nodes have no tier count, since every longer
        one holds such a path. An arc holds at every shift in time, so the lags play no part.
        """
        variable = self.nodes.variable
        between = {(variable(a), variable(b)) for a, b in arcs}
        latest = self._spread(between, self._tier)
        earliest = self._spread({(b, a) for a, b in between}, {v: -level for v, level in self._tier.items()})
        return lambda a, b: latest.get(variable(a), -math.inf) > -earliest.get(variable(b), -math.inf)

    def _spread(self, arcs: set[Pair], levels: dict[int, int]) -> dict[int, int]:
        """Return the tiers' `levels`, and for each variable without a tier the highest level among its ancestors.

        Only paths whose inner nodes have no tier are followed.
        """
        graph, found = nx.DiGraph([arc for arc in arcs if arc[1] not in levels]), dict(levels)
        for start in sorted(levels.keys() & graph.nodes, key=levels.__getitem__):
            found |= dict.fromkeys(nx.descendants(graph, start), levels[start])
        return found

    def describe_paths_back(self, arcs: list[Pair]) -> str:
        """List the arcs that lead from a later tier to an earlier one, for a message. It is empty if none does."""
        leads_back, name = self.leads_back(arcs), self.nodes.name
        found = {f"{name(a)!r} → {name(b)!r}" for a, b in arcs if name(a) != name(b) and leads_back(a, b)}
        return listing(sorted(found), quote=False) if found else ""

    def only_confounded(self, a: int, b: int) -> bool:
        """Return whether neither may cause the other, and yet a hidden cause may join them."""
        return self.forbids(a, b) and self.forbids(b, a) and self.may_be_confounded(a, b)

    def may_be_confounded(self, a: int, b: int) -> bool:
        uncaused = self._context in (self.nodes.variable(a), self.nodes.variable(b))
        return self.hidden_causes and not uncaused and self.is_exogenous(a) == self.is_exogenous(b)

    def excludes(self, a: int, b: int) -> bool:
        """Return whether the two cannot be adjacent. That neither causes the other still allows a hidden cause.

        Two exogenous variables are tested under every algorithm, so that a dependence between them is never missed.
        """
        if not (self.forbids(a, b) and self.forbids(b, a)) or self.both_exogenous(a, b):
            return False
        return not self.hidden_causes or self.is_exogenous(a) != self.is_exogenous(b)
