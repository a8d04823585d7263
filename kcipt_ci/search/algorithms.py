"""The algorithms. Each is a record of how it solves a problem, what its graph means, and which options it takes."""

from collections.abc import Callable
from dataclasses import dataclass

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.validation import listing
from kcipt_ci.graph.marks import Claim, MarkedGraph
from kcipt_ci.search import factors, fdr, unfinished
from kcipt_ci.search.clock import Stopped
from kcipt_ci.search.fitted import FittedDag
from kcipt_ci.search.hidden import FittedMixedGraph
from kcipt_ci.search.local import Neighbourhood
from kcipt_ci.search.log import Log
from kcipt_ci.search.orient import ancestral, colliders, interventions, likely, meek, prior
from kcipt_ci.search.orient import fci as fci_rules
from kcipt_ci.search.problem import Outcome, Problem
from kcipt_ci.search.score.parents import Score
from kcipt_ci.search.score.sample import Sample
from kcipt_ci.search.scoring import Scoring
from kcipt_ci.search.skeleton import exogenous, fci, lagged, pc
from kcipt_ci.search.skeleton.levels import Skeleton

Rules = Callable[[MarkedGraph, colliders.Separators], None]


@dataclass(frozen=True)
class Algorithm:
    """One value of `algorithm=`.

    Attributes
    ----------
    steps
        Finds the graph from the tests. It fills in the empty skeleton that it is given as it goes.
    gives_pag
        Whether it allows hidden common causes, so that its graph is a PAG.
    weighs_directions
        Whether it gives each direction a probability.
    context_is_variable
        Whether the context is a variable like the others but for having no cause, by default the row number.
        Otherwise the context labels pooled conditions, and every test conditions on it.
    refuses
        The options that it does not take.
    """

    steps: Callable[[Problem, Log, Skeleton, Scoring], Outcome]
    gives_pag: bool = False
    weighs_directions: bool = False
    context_is_variable: bool = False
    refuses: tuple[str, ...] = ()

    def solve(self, problem: Problem, log: Log, rows: Callable[[], Sample]) -> Outcome:
        """Return the graph, or an unfinished graph if the search has to stop.

        `rows` returns the sample of rows, and is called only if a score needs it.
        """
        skeleton = Skeleton(set())
        try:
            return self.steps(problem, log, skeleton, Scoring(log, rows))
        except Stopped as stopped:
            return unfinished.outcome(problem, log, skeleton, stopped)

    @property
    def weighs_hidden_causes(self) -> bool:
        """Whether the search gives hidden causes a probability, and withholds marks that its score does not support."""
        return self.gives_pag and self.weighs_directions


def _pc(problem: Problem, log: Log, skeleton: Skeleton, scoring: Scoring) -> Outcome:
    experiments = problem.knowledge.experiments
    if problem.target is None or log.nodes.max_lag or (experiments and experiments.contrasts):
        _find_links(problem, log, skeleton, scoring)
        return _orient(problem, log, skeleton, scoring, lambda graph, sets: meek.orient(graph, sets.passes))
    near = Neighbourhood(log, problem.knowledge, problem.variables, skeleton, scoring)
    graph, beyond = near.search(problem.target)
    return problem.outcome(log, graph, skeleton, skeleton.pairs(), beyond)


def _fci(problem: Problem, log: Log, skeleton: Skeleton, scoring: Scoring) -> Outcome:
    _find_links(problem, log, skeleton, scoring)
    if not log.nodes.max_lag:  # the lagged skeleton has a second stage of its own
        fci.prune(skeleton, log, problem.knowledge, scoring.screen, fci.possible_d_sep(log.nodes, skeleton))
    return _orient(problem, log, skeleton, scoring, fci_rules.orient)


def _hybrid(problem: Problem, log: Log, skeleton: Skeleton, scoring: Scoring) -> Outcome:
    if not problem.variables:  # there is nothing to score
        return _pc(problem, log, skeleton, scoring)
    _find_links(problem, log, skeleton, scoring, leaves_sets_to_score=True)
    fitted = FittedDag(problem, log, skeleton, scoring)
    graph, by_experiments = _known_marks(problem, log, skeleton, scoring)
    candidates = skeleton.pairs()
    if log.nodes.max_lag:
        separators = colliders.Separators(graph, skeleton, log, problem.variables)
        colliders.orient_by_past(graph, separators, fitted.preferred(fitted.margins))
    likely.orient(graph, fitted, by_experiments)
    return problem.outcome(log, graph, skeleton, candidates)


def _hybrid_fci(problem: Problem, log: Log, skeleton: Skeleton, scoring: Scoring) -> Outcome:
    if not problem.variables:  # there is nothing to score
        return _fci(problem, log, skeleton, scoring)
    _find_links(problem, log, skeleton, scoring, leaves_sets_to_score=True)
    mixed = FittedMixedGraph(problem, skeleton, FittedDag(problem, log, skeleton, scoring))
    graph, by_experiments = _known_marks(problem, log, skeleton, scoring)
    ancestral.orient(graph, mixed, by_experiments)
    return problem.outcome(log, graph, skeleton, skeleton.pairs())


ALGORITHMS = {
    "pc": Algorithm(_pc),
    "hybrid": Algorithm(_hybrid, weighs_directions=True),
    "hybrid-fci": Algorithm(_hybrid_fci, gives_pag=True, weighs_directions=True, refuses=("max_lag", "lags")),
    "fci": Algorithm(_fci, gives_pag=True),
    "cdnod": Algorithm(_pc, context_is_variable=True, refuses=("max_lag", "lags", "interventions")),
}


def _find_links(
    problem: Problem, log: Log, skeleton: Skeleton, scoring: Scoring, leaves_sets_to_score: bool = False
) -> None:
    """Fill in the skeleton. If a score is to choose a table's conditioning sets, only the empty set is tried here."""
    knowledge, by_subsets = problem.knowledge, not (log.nodes.max_lag or leaves_sets_to_score)

    def by_links(nodes: set[int]) -> Score:  # a series has too few marginal tests for `scoring.screen`
        return scoring.flexible(nodes, skeleton.links).rough

    if log.nodes.max_lag:
        lagged.search(skeleton, log, knowledge, problem.variables, problem.same_time, problem.hints, by_links)
    else:
        pc.start(skeleton, log, knowledge, problem.variables)
    if by_subsets:
        pc.deepen(skeleton, log, knowledge, scoring.screen)
    fdr.keep_apart(problem, log, skeleton)
    # The DAG has no arc between two exogenous variables, so the score chooses no conditioning set for such a pair. PC's
    # subsets are tried instead.
    if leaves_sets_to_score and not log.nodes.max_lag:
        pc.deepen(skeleton, log, knowledge, scoring.screen, {p for p in skeleton.links if knowledge.both_exogenous(*p)})
    exogenous.drop_links(log, knowledge, skeleton)
    if by_subsets:
        factors.mark(skeleton, scoring, log.nodes, problem.variables)


def _known_marks(problem: Problem, log: Log, skeleton: Skeleton, scoring: Scoring) -> tuple[MarkedGraph, list[Claim]]:
    """Return the skeleton with the marks that are known beforehand, and the marks that experiments claim."""
    graph, experiments = prior.known_graph(problem.knowledge, skeleton.links), problem.knowledge.experiments
    graph.withhold(skeleton.one_factor)
    claims = interventions.claims(graph, log, experiments, problem.variables, scoring.screen) if experiments else []
    return graph, claims


def _orient(problem: Problem, log: Log, skeleton: Skeleton, scoring: Scoring, rules: Rules) -> Outcome:
    """Set the marks from knowledge, experiments and colliders, and then those that follow by the `rules`."""
    candidates = skeleton.pairs()  # the colliders' tests may go on to separate pairs that knowledge had excluded
    graph, by_experiments = _known_marks(problem, log, skeleton, scoring)
    graph.settle(by_experiments, "intervention")
    separators = colliders.Separators(graph, skeleton, log, problem.variables)
    colliders.orient(graph, separators)
    rules(graph, separators)
    unseparated = separators.surveyed - skeleton.separators.keys()
    if refuted := [link for link in unseparated if problem.knowledge.excludes(*link)]:
        pairs = listing(sorted(map(log.nodes.describe, refuted)), quote=False)
        text = f"No set separates these pairs, though they are forbidden both ways: {pairs}. Check the knowledge."
        graph.notes.append(Finding("against knowledge", text, log.nodes.names_in(refuted), ["forbidden"]))
    return problem.outcome(log, graph, skeleton, candidates)
