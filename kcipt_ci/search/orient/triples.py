"""Test what the fitted mixed graph says of each triple, so that FCI's rules can rest on it."""

from collections.abc import Iterable

from kcipt_ci.graph.marks import MarkedGraph
from kcipt_ci.graph.nodes import pair
from kcipt_ci.search.hidden import FittedMixedGraph
from kcipt_ci.search.orient.colliders import Separators, Triple
from kcipt_ci.search.runner import test_of
from kcipt_ci.search.skeleton.levels import Skeleton


class TestedTriples(Separators):
    """Says whether the set that separates a and c in the mixed graph holds b, unless a test refutes that set.

    That settles the triple if a — b and b — c are both true edges. But a link that the score fits and the tests'
    skeleton, `by_tests`, lacks may be there only to cancel the effect of another path. A triple with such a link needs
    one of two further facts, which prove the marks whatever the edges are (Claassen and Heskes 2011): b causes neither
    a nor c if adding it to the set makes them dependent, and it causes one of them if a smallest separating set holds
    it.
    """

    def __init__(self, graph: MarkedGraph, mixed: FittedMixedGraph, by_tests: Skeleton) -> None:
        self._graph, self._mixed, self._by_tests = graph, mixed, by_tests
        self._holds: dict[Triple, bool | None] = {}

    def survey(self, triples: Iterable[Triple]) -> None:
        mixed, log, by_tests = self._mixed, self._mixed.fitted.log, self._by_tests
        scored = mixed.fitted.variables & mixed.graph.sources.keys()
        new = {(min(a, c), b, max(a, c)) for a, b, c in triples if scored >= {a, b, c}} - self._holds.keys()
        tests = mixed.implied({(a, c) for a, _, c in new})
        apart = {link for link, test in tests.items() if log.is_informative(test)} - log.clearly_dependent(tests, 1)
        self._holds |= dict.fromkeys(new)
        joining = {}
        for a, b, c in sorted(triple for triple in new if triple[::2] in apart):
            given, is_cause = tests[a, c][1], b in mixed.graph.ancestors(a, c)
            if (b in given) != is_cause:
                continue
            if by_tests.links >= {pair(a, b), pair(b, c)}:
                self._holds[a, b, c] = is_cause
            elif is_cause and any(b in each for each in by_tests.separators.get((a, c), ())):
                self._holds[a, b, c] = True
            elif not is_cause and self._graph.knowledge.may_condition_on((a, c), [b]):
                joining[a, b, c] = test_of(a, c, (*given, b))
        log.run(joining.values(), "colliders")
        self._holds |= {triple: False for triple, test in joining.items() if log.is_dependent(test)}

    def contain(self, a: int, c: int, node: int) -> bool | None:
        return self._holds.get((min(a, c), node, max(a, c)))
