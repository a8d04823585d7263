"""The algorithms. Each is a record of how it solves a problem, what its graph means, and which options it takes."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

from kcipt_ci._utils.validation import listing
from kcipt_ci.graph.marks import Claim, MarkedGraph, directed
from kcipt_ci.graph.nodes import pair
from kcipt_ci.search import fdr
from kcipt_ci.search.fitted import FittedDag
from kcipt_ci.search.hidden import FittedMixedGraph
from kcipt_ci.search.local import Neighbourhood
from kcipt_ci.search.log import Log
from kcipt_ci.search.orient import ancestral, colliders, interventions, likely, meek, prior
from kcipt_ci.search.orient import fci as fci_rules
from kcipt_ci.search.problem import Outcome, Problem
from kcipt_ci.search.score.sample import Sample
from kcipt_ci.search.skeleton import exogenous, fci, lagged, pc
from kcipt_ci.search.skeleton.levels import Skeleton

Rules = Callable[[MarkedGraph, colliders.Separators], None]


@dataclass(frozen=True)
class Algorithm:
    """One value of `algorithm=`.

    Attributes
    ----------
    solve
        Finds the graph from the tests. Its last argument returns the rows, if a score needs them.
    gives_pag
        Whether it allows hidden common causes, so that its graph is a PAG.
    weighs_directions
        Whether it gives each direction a probability.
    same_time
        Whether it looks for links at lag 0 of a time series, unless the user says otherwise.
    context_is_variable
        Whether the context is a variable like the others but for having no cause, by default the row number.
        Otherwise the context labels pooled conditions, and every test conditions on it.
    refuses
        The options that it does not take.
    """

    solve: Callable[[Problem, Log, Callable[[], Sample]], Outcome]
    gives_pag: bool = False
    weighs_directions: bool = False
    same_time: bool = False
    context_is_variable: bool = False
    refuses: tuple[str, ...] = ()

    @property
    def weighs_hidden_causes(self) -> bool:
        """Such a search gives hidden causes a probability, and withholds the marks that its score does not support."""
        return self.gives_pag and self.weighs_directions


def _pc(problem: Problem, log: Log, rows: Callable[[], Sample]) -> Outcome:
    experiments = problem.knowledge.experiments
    if problem.target is None or log.nodes.max_lag or (experiments and experiments.contrasts):
        return _orient(problem, log, _skeleton(problem, log), lambda graph, sets: meek.orient(graph, sets.passes))
    near = Neighbourhood(log, problem.knowledge, problem.variables)
    graph, beyond = near.search(problem.target)
    return problem.outcome(log, graph, near.skeleton, near.skeleton.pairs(), beyond)


def _fci(problem: Problem, log: Log, rows: Callable[[], Sample]) -> Outcome:
    skeleton = _skeleton(problem, log)
    if not log.nodes.max_lag:  # the lagged skeleton has a second stage of its own
        fci.prune(log, problem.knowledge, skeleton, fci.possible_d_sep(log.nodes, skeleton))
    return _orient(problem, log, skeleton, fci_rules.orient)


def _hybrid(problem: Problem, log: Log, rows: Callable[[], Sample]) -> Outcome:
    if not problem.variables:  # there is nothing to score
        return _pc(problem, log, rows)
    skeleton = _skeleton(problem, log)
    fitted = FittedDag(problem, log, skeleton, rows())
    graph, by_experiments = _known_marks(problem, log, skeleton)
    likely.orient(graph, fitted, by_experiments)
    return problem.outcome(log, graph, skeleton, skeleton.pairs())


def _hybrid_fci(problem: Problem, log: Log, rows: Callable[[], Sample]) -> Outcome:
    if not problem.variables:  # there is nothing to score
        return _fci(problem, log, rows)
    skeleton = _skeleton(problem, log)
    by_tests = deepcopy(skeleton)
    mixed = FittedMixedGraph(problem, skeleton, FittedDag(problem, log, skeleton, rows()))
    graph, by_experiments = _known_marks(problem, log, skeleton)
    ancestral.orient(graph, mixed, by_tests, by_experiments)
    return problem.outcome(log, graph, skeleton, skeleton.pairs())


ALGORITHMS = {
    "pc": Algorithm(_pc),
    "hybrid": Algorithm(_hybrid, weighs_directions=True, same_time=True),
    "hybrid-fci": Algorithm(_hybrid_fci, gives_pag=True, weighs_directions=True, refuses=("max_lag", "lags")),
    "fci": Algorithm(_fci, gives_pag=True, same_time=True),
    "cdnod": Algorithm(_pc, context_is_variable=True, refuses=("max_lag", "lags", "interventions")),
}


def _skeleton(problem: Problem, log: Log) -> Skeleton:
    if log.nodes.max_lag:
        skeleton = lagged.search(log, problem.knowledge, problem.variables, problem.same_time, problem.hints)
    else:
        skeleton = pc.search(log, problem.knowledge, problem.variables)
    fdr.keep_apart(problem, log, skeleton)
    exogenous.drop_links(log, problem.knowledge, skeleton)
    return skeleton


def _known_marks(problem: Problem, log: Log, skeleton: Skeleton) -> tuple[MarkedGraph, list[Claim]]:
    """Return the skeleton with the marks that are known beforehand, and the marks that experiments claim."""
    knowledge, experiments = problem.knowledge, problem.knowledge.experiments
    targeted = [(experiments.context, target) for target in experiments.targets] if experiments else []
    links = skeleton.links | {pair(*arc) for arc in targeted}
    graph = MarkedGraph(log.nodes, links, knowledge.hidden_causes, knowledge)
    graph.settle((directed(*arc) for arc in targeted), "intervention")
    prior.orient(graph, knowledge)
    return graph, interventions.claims(graph, log, experiments, problem.variables) if experiments else []


def _orient(problem: Problem, log: Log, skeleton: Skeleton, rules: Rules) -> Outcome:
    """Set the marks from knowledge, experiments and colliders, and then those that follow by the `rules`."""
    candidates = skeleton.pairs()  # the colliders' tests may go on to separate pairs that knowledge had excluded
    graph, by_experiments = _known_marks(problem, log, skeleton)
    graph.settle(by_experiments, "intervention")
    separators = colliders.Separators(graph, skeleton, log, problem.variables)
    colliders.orient(graph, separators)
    rules(graph, separators)
    unseparated = separators.surveyed - skeleton.separators.keys()
    if refuted := [link for link in unseparated if problem.knowledge.excludes(*link)]:
        pairs = listing(sorted(map(log.nodes.describe, refuted)), quote=False)
        graph.notes.append(
            f"No set separates these pairs, though they are forbidden both ways: {pairs}. Check the knowledge."
        )
    return problem.outcome(log, graph, skeleton, candidates)
