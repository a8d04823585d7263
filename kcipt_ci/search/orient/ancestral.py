"""Draw those marks of the fitted mixed graph that the tests confirm and that no rival of nearly its score changes."""

import math
from collections.abc import Iterable
from itertools import combinations

from scipy.special import expit, logit

from kcipt_ci.graph.marks import ARROW, TAIL, Basis, Claim, MarkedGraph, arrowheads, directed
from kcipt_ci.graph.mixed import Arc
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.hidden import FittedMixedGraph
from kcipt_ci.search.orient import chances, colliders, fci, shape, weigh
from kcipt_ci.search.orient.colliders import Triple
from kcipt_ci.search.runner import Given, test_of
from kcipt_ci.search.skeleton.levels import Skeleton

import os
K = dict(MT=8, MB=0.5, JOIN=1, SH=1.0, RES=1, T2=0, SC=1)


class _Tested(colliders.Separators):
    """Says whether a pair's separating set in the mixed graph holds a node, if the tests bear that out."""

    def __init__(self, graph: MarkedGraph, mixed: FittedMixedGraph, first: Skeleton) -> None:
        self._graph, self._mixed, self._first = graph, mixed, first
        self._holds: dict[Triple, bool | None] = {}

    def survey(self, triples: Iterable[Triple]) -> None:
        log, model, knowledge = self._mixed.fitted.log, self._mixed.graph, self._graph.knowledge
        known = self._mixed.fitted.variables & model.sources.keys()
        new = {(min(a, c), b, max(a, c)) for a, b, c in triples if known.issuperset((a, b, c))} - self._holds.keys()
        tests = self._mixed.implied({(a, c) for a, _, c in new})
        apart = {link for link, test in tests.items() if log.is_informative(test)} - log.refuted(tests, 1)
        self._holds |= dict.fromkeys(new)
        joining = {}
        for a, b, c in (triple for triple in new if triple[::2] in apart):
            sure = all(pair(b, m) in self._first.links for m in (a, c))
            if b in (given := tests[a, c][1]):
                sets = self._first.separators.get((a, c), ())
                if b in model.ancestors(a, c) and (sure or not K["RES"] or any(b in each for each in sets)):
                    self._holds[a, b, c] = True
            elif b not in model.ancestors(a, c) and knowledge.may_condition_on((a, c), [b]):
                if K["JOIN"] == 0 or (K["JOIN"] == 2 and sure):
                    self._holds[a, b, c] = False
                else:
                    joining[a, b, c] = test_of(a, c, (*given, b))
        log.run(joining.values(), "colliders")
        self._holds |= {triple: False for triple, test in joining.items() if log.is_dependent(test)}

    def hold(self, a: int, c: int, node: int) -> bool | None:
        return self._holds.get((min(a, c), node, max(a, c)))


class _Marker:
    def __init__(self, graph: MarkedGraph, mixed: FittedMixedGraph, first: Skeleton) -> None:
        self._mixed, self._tested = mixed, _Tested(graph, mixed, first)
        triples = [
            (a, b, c)
            for b, around in graph.around.items()
            for a, c in combinations(sorted(around), 2)
            if c not in graph.around[a]
        ]
        self._tested.survey(triples)
        self.colliders = {(a, b, c) for a, b, c in triples if self._tested.hold(a, c, b) is False}
        self._shapes: dict[Arc, float] = {}

    def supported(self, arcs: Iterable[Arc]) -> Claim:
        mixed, marks = self._mixed, Claim()
        for a, b in arcs:
            marks |= directed(a, b) if mixed.loss_as_shared(a, b) >= K["MT"] else arrowheads(b, a)
        for link in mixed.links():
            if mixed.graph.is_shared(*link):
                for a, b in (link, link[::-1]):
                    if a not in mixed.graph.ancestors(b) and mixed.loss_as_arc(a, b) >= K["MB"]:
                        marks[a, b] = ARROW
        return marks

    def draw(self, graph: MarkedGraph, arcs: set[Arc]) -> None:
        among = self.supported(arcs)
        heads = [arrowheads(b, m) for a, b, c in self.colliders for m in (a, c) if among.get((b, m)) is ARROW]
        graph.settle(heads, "collider")
        fci.orient(graph, self._tested, "rule", among)
        by_shape = [(a, b) for a, b in sorted(arcs) if graph.is_open(a, b) and self._shape(a, b) >= 1]
        graph.settle([directed(a, b) if self._shape(a, b) >= K["SH"] else arrowheads(b, a) for a, b in by_shape], "shape")
        fci.orient(graph, self._tested, "shape", among)
        if K["T2"]:
            m = self._mixed.graph
            graph.settle([directed(a, b) for a, b in arcs if among.get((a, b)) is TAIL and graph.mark(b, a) is ARROW and m.sources[a] and graph.into(a) >= set(m.sources[a]) and all(m.is_adjacent(p, b) for p in m.sources[a])], "shape")

    def _shape(self, a: int, b: int) -> float:
        if (a, b) not in self._shapes:
            mixed, terms = self._mixed, self._mixed.fitted.dag.score.terms
            self._shapes[a, b] = 0
            if shape.is_testable(terms[a], terms[b]):
                margin = min(mixed.firm[a, b], mixed.score.asymmetry(mixed.graph, a, b) / mixed.fitted.inflation)
                fit = mixed.score.fit(mixed.score.family(mixed.graph, b))
                if shape.is_confirmed(a, b, margin, fit, terms[a], mixed.fitted.sample):
                    self._shapes[a, b] = margin / shape._least_margin(fit)
        return self._shapes[a, b]


def orient(graph: MarkedGraph, mixed: FittedMixedGraph, first: Skeleton, by_experiments: list[Claim]) -> None:
    chances.settle_experiments(graph, by_experiments, mixed.firm)
    marker, draft = _Marker(graph, mixed, first), graph.draft()
    marker.draw(draft, set(mixed.firm))
    confirmed = {(a, b) for a, b in mixed.firm if draft.mark(b, a) is ARROW}
    graph.colliders = marker.colliders
    graph.chances = chances.weighed(graph, mixed.fitted, mixed.graph.arcs(), mixed.firm, confirmed)
    likely = {arc for arc in mixed.firm if graph.chance(*arc) >= weigh.ARROW_FROM}
    marker.draw(graph, likely)
    if K["SC"]:
        graph.settle((arrowheads(b, a) for a, b in likely), "score")
    if K["SC"] == 2:
        fci.orient(graph, marker._tested, "score", marker.supported(likely))
