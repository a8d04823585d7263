"""The hybrids' judge of colliders: it tests what the fitted graph says of each triple."""

from collections.abc import Iterable
from itertools import combinations

from kcipt_ci.graph.marks import MarkedGraph
from kcipt_ci.graph.nodes import Pair, pair
from kcipt_ci.search.fitted import FittedDag
from kcipt_ci.search.hidden import FittedMixedGraph
from kcipt_ci.search.orient.colliders import Separators, Triple
from kcipt_ci.search.runner import test_of

Model = FittedDag | FittedMixedGraph


class TestedTriples(Separators):
    """Says whether the set that separates a and c in the model's graph holds b, unless a test refutes that set.

    A link that the score fits may be there only to cancel the effect of another path. Two further facts prove the marks
    whatever the edges are (Claassen and Heskes 2011). A collider b must make a and c dependent when it is added to the
    set. Any other b must be in a smallest separating set, if the tests' skeleton lacks one of its two links.

    Attributes
    ----------
    colliders
        The unshielded colliders that the tests bear out.
    """

    def __init__(self, graph: MarkedGraph, fitted: FittedDag, model: Model) -> None:
        self._graph, self._fitted, self._model = graph, fitted, model
        self._holds: dict[Triple, bool | None] = {}
        triples = [
            (a, b, c)
            for b in fitted.variables
            for a, c in combinations(sorted(graph.around[b]), 2)
            if graph.is_unshielded(a, b, c)
        ]
        self.survey(triples)
        self.colliders = {(a, b, c) for a, b, c in triples if self.contain(a, c, b) is False}

    def survey(self, triples: Iterable[Triple]) -> None:
        fitted, model, log, by_tests = self._fitted, self._model, self._fitted.log, self._fitted.by_tests
        new = {(min(a, c), b, max(a, c)) for a, b, c in triples} - self._holds.keys()
        scored = fitted.drawn & model.graph.sources.keys()
        new = {triple for triple in new if triple[0] in fitted.variables and scored.issuperset(triple)}
        tests = model.implied({(a, c) for a, _, c in new})
        apart = {link for link, test in tests.items() if log.is_informative(test)} - log.clearly_dependent(tests, 1)
        self._holds |= dict.fromkeys(new)
        joining = {}
        for a, b, c in sorted(triple for triple in new if triple[::2] in apart):
            given, is_cause = tests[a, c][1], b in model.graph.ancestors(a, c)
            if is_cause and b in given:
                is_firm = by_tests.links >= {pair(a, b), pair(b, c)}
                if is_firm or any(b in each for each in by_tests.separators.get((a, c), ())):
                    self._holds[a, b, c] = True
            elif not is_cause and b not in given and self._graph.knowledge.may_condition_on((a, c), [b]):
                joining[a, b, c] = test_of(a, c, (*given, b))
        log.run(joining.values(), "colliders")
        self._holds |= {triple: False for triple, test in joining.items() if log.is_dependent(test)}

    def contain(self, a: int, c: int, node: int) -> bool | None:
        return self._holds.get((min(a, c), node, max(a, c)))

    def conflicts(self) -> set[Pair]:
        """Return the links b — c that look like a → b ↔ c ← d.

        A DAG fits that only with a link a — c or b — d whose effect cancels exactly, and which a set without the middle
        node therefore separates. If the score cannot choose between the two links, a hidden cause is the simpler
        explanation.
        """
        by_tests, links = self._fitted.by_tests, self._fitted.links()
        around = self._graph.nodes.neighbours(by_tests.links)

        def shields(b: int, c: int) -> set[Pair]:
            apart = [link for a in around[b] if (link := pair(a, c)) in by_tests.separators]
            return {link for link in apart if all(b not in given for given in by_tests.separators[link])}

        both = {link: (shields(*link), shields(*link[::-1])) for link in by_tests.links & links}
        return {link for link, (first, second) in both.items() if first and second and (first | second) & links}
