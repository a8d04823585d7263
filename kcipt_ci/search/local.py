"""PC around one variable (after Wang, Zhou, Zhao and Geng 2014).

A variable is *explored* by testing it against every other, given subsets of its own neighbours. A link is certain only
once both ends are explored, since only the effect's parents are sure to separate a pair. The target's neighbours are
explored first. Then, while the target has an open edge, the search explores the nearest variable from which the
orientation rules could carry a direction to that edge. Tiers constrain paths of any length, so if they might direct the
edge, the search goes on to every variable that links connect to the target.
"""

from dataclasses import dataclass, field
from itertools import combinations

import networkx as nx

from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.marks import ARROW, TAIL, MarkedGraph, arrowheads
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search import factors
from kcipt_ci.search.log import Log
from kcipt_ci.search.orient import meek, prior
from kcipt_ci.search.orient.colliders import Separators
from kcipt_ci.search.runner import test_of
from kcipt_ci.search.scoring import Scoring
from kcipt_ci.search.skeleton import budget, exogenous
from kcipt_ci.search.skeleton.levels import Sets, Skeleton


@dataclass
class Neighbourhood:
    """`skeleton` holds the links at the explored variables, certain or not."""

    log: Log
    knowledge: Knowledge
    variables: list[int]
    skeleton: Skeleton
    scoring: Scoring
    explored: set[int] = field(default_factory=set)

    def search(self, target: int) -> tuple[MarkedGraph, dict[int, set[int]]]:
        """Return the graph of the explored variables, and what else may be a direct cause of each."""
        self._explore(target)
        while waiting := self._around()[target] - self.explored:
            self._explore(min(waiting))
        factors.mark(self.skeleton, self.scoring, self.log.nodes, sorted(self.explored.intersection(self.variables)))
        while True:
            graph, separators = self._orient()
            node = self._next(graph, separators, target)
            if node is None and (node := self._next_for_tiers(graph, target)) is None:
                break
            self._explore(node)
        around = self._around()
        return graph, {
            b: {c for c in around[b] - self.explored if not any(separators.passes(a, b, c) for a in graph.parents(b))}
            for b in self.explored
        }

    def _around(self) -> dict[int, set[int]]:
        return self.log.nodes.neighbours(self.skeleton.links)

    def _explore(self, node: int) -> None:
        skeleton, required = self.skeleton, self.knowledge.required_pairs
        others = set(self.variables) - self.explored - {node} if node in self.variables else ()
        skeleton.links |= {pair(node, other) for other in others if not self.knowledge.excludes(node, other)}
        skeleton.links |= {link for link in required if node in link}
        self.explored.add(node)

        def sets_left() -> dict[Pair, Sets]:
            near = self._around()[node]
            links = {pair(node, other) for other in near} - required
            return {link: Sets([near]).allowed(self.knowledge, link) for link in links}

        stage = f"variable {len(self.explored)}, depth"
        budget.prune(skeleton, self.log, sets_left, self.scoring.screen, stage, slice(1), every_set=True)
        if self.log.max_depth != 0:
            self._try_each_neighbour(node)
        budget.prune(skeleton, self.log, sets_left, self.scoring.screen, stage, slice(1, None), every_set=True)
        exogenous.drop_links(self.log, self.knowledge, skeleton)

    def _try_each_neighbour(self, node: int) -> None:
        """Test the node's links given one neighbour at a time, starting with the smallest marginal p-value.

        A neighbour whose link has been removed is neither tested nor conditioned on again.
        """
        log, links, required = self.log, self.skeleton.links, self.knowledge.required_pairs
        tested = {other for other in self._around()[node] if pair(node, other) not in required}
        for given in sorted(tested, key=lambda other: (log.results[pair(node, other), ()].pvalue, other)):
            if pair(node, given) in links:
                left = links.intersection(pair(node, other) for other in tested)
                sets = {link: Sets([[given]]).allowed(self.knowledge, link) for link in left}
                self.skeleton.prune(log, sets, 1, f"variable {len(self.explored)}, depth")

    def _orient(self) -> tuple[MarkedGraph, Separators]:
        """Orient the certain links, which are those with both ends explored.

        A link with one unexplored end gets no marks, but can still be evidence of a collider at its explored end.
        """
        log, explored = self.log, self.explored
        wide = MarkedGraph(log.nodes, self.skeleton.links, False, self.knowledge)
        graph = MarkedGraph(log.nodes, filter(explored.issuperset, wide.links), False, self.knowledge)
        prior.orient(graph, self.knowledge)
        graph.withhold(self.skeleton.one_factor)
        separators = Separators(wide, self.skeleton, log, self.variables)
        triples = [
            (a, b, c)
            for b in sorted(explored)
            for ends in combinations(sorted(wide.around[b]), 2)
            for a, c in [ends if ends[0] in explored else ends[::-1]]
            if a in explored and c not in wide.around[a] and not graph.withholds(a, b, c)
            for marks in [{graph.mark(b, end) for end in explored.intersection(ends)}]
            if TAIL not in marks and marks != {ARROW}
        ]
        separators.survey(triples)
        colliders = [(a, b, c) for a, b, c in triples if separators.contain(a, c, b) is False]
        # If c is not adjacent to b after all, b → a is still ruled out provided that c depends on b given the same set.
        witnesses = {(a, b, c): test_of(b, c, self._best_set(a, c, b)) for a, b, c in colliders if c not in explored}
        allowed = self.knowledge.may_condition_on
        witnesses = {triple: test for triple, test in witnesses.items() if allowed(*test) == set(test[1])}
        log.run(witnesses.values(), "colliders")
        claims = [arrowheads(b, a, c) for a, b, c in colliders if c in explored]
        claims += [arrowheads(b, a) for (a, b, _), test in witnesses.items() if log.is_dependent(test)]
        graph.settle(claims, "collider")

        def passes(a: int, b: int, c: int) -> bool:
            known = TAIL in (graph.mark(b, a), graph.mark(b, c))
            return separators.passes(a, b, c) or (known and a != c and c not in graph.around[a])

        meek.orient(graph, passes)
        return graph, separators

    def _best_set(self, a: int, c: int, without: int) -> tuple[int, ...]:
        link = pair(a, c)
        return self.log.best(link, (given for given in self.skeleton.separators[link] if without not in given))

    def _next_for_tiers(self, graph: MarkedGraph, target: int) -> int | None:
        """Return the nearest unexplored variable, if open edges join the target to a variable that has no tier."""
        lines = nx.Graph([link for link in graph.links if graph.is_open(*link)])
        if not self.knowledge.has_tiers or target not in lines:
            return None
        if all(self.knowledge.tier(node) is not None for node in nx.node_connected_component(lines, target)):
            return None
        distances = nx.single_source_shortest_path_length(nx.Graph(self.skeleton.links), target)
        return min(distances.keys() - self.explored, key=lambda node: (distances[node], node), default=None)

    def _next(self, graph: MarkedGraph, separators: Separators, target: int) -> int | None:
        """Return the nearest unexplored variable from which a direction could reach the target along open edges.

        No rule passes through an unshielded triple unless it is known to be no collider.
        """
        around = self._around()
        frontier = {(target, b) for b in graph.around[target] if graph.is_open(target, b)}
        seen = set(frontier)
        while frontier:
            steps = {(b, c) for a, b in frontier for c in around[b] if c in around[a] or separators.passes(a, b, c)}
            steps |= {(a, c) for a, b in frontier for c in around[a] & around[b]}
            if fresh := {c for _, c in steps} - self.explored:
                return min(fresh)
            frontier = {step for step in steps - seen if graph.is_open(*step)}
            seen |= frontier
        return None
