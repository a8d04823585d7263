"""The graph of a search that had to stop: every edge that no test has removed, with only the marks known beforehand."""

from itertools import combinations

from kcipt_ci._utils.findings import Finding
from kcipt_ci.graph.nodes import Pair
from kcipt_ci.search.clock import Stopped
from kcipt_ci.search.log import Log
from kcipt_ci.search.orient import prior
from kcipt_ci.search.problem import Outcome, Problem
from kcipt_ci.search.skeleton import exogenous
from kcipt_ci.search.skeleton.levels import Skeleton


def outcome(problem: Problem, log: Log, skeleton: Skeleton, stopped: Stopped) -> Outcome:
    """Sum up the `skeleton` as the search left it. A further test could overturn any mark that rests on the data."""
    knowledge, undecided = problem.knowledge, _candidates(problem, log) - skeleton.pairs() - skeleton.dropped
    skeleton.links |= undecided | knowledge.required_pairs
    # A series' parents are grown before any is entered in the skeleton, so the latest test of each pair decides.
    for link, test in {test[0]: test for test in log.results if test[0] in undecided}.items():
        if log.is_independent(test) and link not in knowledge.required_pairs:
            skeleton.separate(*test)
    skeleton.links -= problem.apart.keys()
    exogenous.drop_links(log, knowledge, skeleton)
    # If the search had already called `drop_links`, its note may now appear twice.
    skeleton.notes = list(dict.fromkeys(skeleton.notes))
    graph = prior.known_graph(knowledge, skeleton.links, follows_paths=False)
    text = (
        f"{stopped}, so this graph is unfinished. It keeps the edges that no test had removed, of which many may be "
        "extra, and only knowledge and time direct them. No strength was measured. Allow more time, or use fewer "
        "columns. With cache_path=, another run goes on from the tests that were done."
    )
    graph.notes.append(Finding("unfinished", text, options=["time_limit", "cache_path"]))
    return problem.outcome(log, graph, skeleton, skeleton.pairs(), is_finished=False)


def _candidates(problem: Problem, log: Log) -> set[Pair]:
    nodes, variables = log.nodes, problem.variables
    pairs = {(b, nodes.at(a, lag)) for lag in nodes.reported for a in variables for b in variables}
    pairs.update(combinations(variables, 2) if problem.same_time is not False or not nodes.max_lag else ())
    wanted = (link for link in pairs if problem.target in (None, *map(nodes.variable, link)))
    return {link for link in wanted if not problem.knowledge.excludes(*link)}
