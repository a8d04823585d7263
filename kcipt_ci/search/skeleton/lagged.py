"""The skeleton of a time series. Every link ends at lag 0, so it is tested once for all its shifts in time.

In a deterministic system many sets of old values stand in for a true parent, and given any of them the parent looks
independent of its child. So a target's parents are first grown from the whole past. Only then are PC's subsets tried,
and only of those few.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, count
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.special import chdtrc

from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Nodes, Pair, pair
from kcipt_ci.search.log import Log
from kcipt_ci.search.runner import Test, test_of
from kcipt_ci.search.skeleton import fci, screened
from kcipt_ci.search.skeleton.growth import Growth
from kcipt_ci.search.skeleton.levels import Sets, Skeleton, level_tests
from kcipt_ci.search.skeleton.screened import Screen

_LIKELIEST = 3  # same-time subsets for a link and a size. More cost time, and remove true links by chance
_LARGEST_SUBSET = 3  # larger ones multiply the tests, and are close to the whole set, which has been tried


class Hints(NamedTuple):
    """Hints from a first look at the data. They change which tests are run, but only the tests decide a link.

    Attributes
    ----------
    guesses
        For some targets, the lagged parents to start from.
    persistent
        The series that are close to a random walk.
    picked
        For each target, what stepwise regression picks from a long past. Some may be at lags that are not reported.
    """

    guesses: Mapping[int, Sequence[int]]
    persistent: Collection[int]
    picked: Mapping[int, Sequence[int]]


NO_HINTS = Hints({}, (), {})


def search(
    skeleton: Skeleton,
    log: Log,
    knowledge: Knowledge,
    variables: list[int],
    same_time: bool | None,
    hints: Hints,
    screen: Screen,
) -> None:
    """Fill in the empty `skeleton`. If `same_time` is None, links at lag 0 are kept only if together they are clear."""
    nodes = log.nodes
    past = [nodes.at(variable, lag) for lag in nodes.reported for variable in variables]
    growths = [Growth(log, v, past, knowledge, hints.guesses.get(v, ()), hints.picked.get(v, ())) for v in variables]
    _run_together(log, growths)
    skeleton.links |= knowledge.required_pairs
    skeleton.exact = {growth.target for growth in growths if growth.exact}
    for growth in growths:
        kept = {*growth.parents, *growth.untestable}.intersection(growth.candidates)
        skeleton.links.update(pair(growth.target, source) for source in kept)
        for source in set(growth.candidates) - kept:
            skeleton.separate(*growth.separation(source))
    noisy = {growth.target: growth for growth in growths if not growth.exact}
    _try_subsets(log, knowledge, skeleton, noisy, hints)
    _augment(log, knowledge, skeleton, noisy, hints)
    if same_time is not False:
        _add_same_time_links(log, knowledge, skeleton, noisy, not same_time, screen)
    if knowledge.hidden_causes:
        blankets = _blankets(skeleton, {target: growth.parents for target, growth in noisy.items()})
        if knowledge.has_tiers:
            _widen(blankets, knowledge, skeleton)
        anchors = {target: growth.anchor for target, growth in noisy.items()}
        # A target's anchor (its own latest value) may be a collider. So the anchor stays in every set only if the
        # series is too persistent to be tested without it.
        sets = {
            link: Sets(
                [blankets.get(end, ()) for end in link],
                [node for end in link if end in hints.persistent for node in anchors.get(end, ())],
            )
            for link in skeleton.links
        }
        fci.prune(skeleton, log, knowledge, screen, sets)


def _run_together(log: Log, growths: list[Growth]) -> None:
    """Take every target's next step in one batch, which workers can share."""
    active = [growth.steps() for growth in growths]
    for step in count():
        batches = {steps: tests for steps in active if (tests := next(steps, None)) is not None}
        if not (active := list(batches)):
            return
        log.run((test for tests in batches.values() for test in tests), f"depth {step}")


def _parents(knowledge: Knowledge, skeleton: Skeleton, growths: dict[int, Growth]) -> Iterator[tuple[Growth, int]]:
    """Yield the grown parents that further tests may remove."""
    links = skeleton.links - knowledge.required_pairs
    for target, growth in growths.items():
        yield from ((growth, p) for p in growth.parents if (target, p) in links and p not in growth.anchor)


def _try_subsets(log: Log, knowledge: Knowledge, skeleton: Skeleton, growths: dict[int, Growth], hints: Hints) -> None:
    """Test parents given a few of the other series' parents, none older than the one tested.

    A perfect test would need none of this. It removes the remote ancestors that a nonlinear system shows when it is
    seen with noise. Leaving a parent out costs power, so links into linear or persistent targets are not tested again.
    The more recent parents in the link's own two series always stay in the set: neighbouring lags often act with
    opposite signs, and without one the other seems to have no effect.
    """
    lag, variable = log.nodes.lag, log.nodes.variable
    for depth in log.depths()[: _LARGEST_SUBSET + 1]:
        sets = {}
        for growth, source in _parents(knowledge, skeleton, growths):
            if not (growth.guess or growth.target in hints.persistent or lag(source) in log.nodes.older):
                pool = {p for p in growth.parents if (growth.target, p) in skeleton.links and lag(p) <= lag(source)}
                always = {*growth.anchor, *(p for p in pool if variable(p) in (growth.target, variable(source)))}
                link = growth.target, source
                sets[link] = Sets([pool - always], always).allowed(knowledge, link)
        if not skeleton.prune(log, sets, depth):
            break


def _augment(log: Log, knowledge: Knowledge, skeleton: Skeleton, growths: dict[int, Growth], hints: Hints) -> None:
    """Test each marginal link between persistent series given the source's neighbour in time as well.

    Between random walks a test rejects too often even given the target's past. One more lag of the source leaves only
    its increment to test, which cures that (Toda and Yamamoto 1995).
    """
    nodes, sets = log.nodes, {}
    for growth, source in _parents(knowledge, skeleton, growths):
        variable, lag = nodes.variable(source), nodes.lag(source)
        if growth.target in hints.persistent and variable in hints.persistent and growth.is_borderline(source):
            beside = [nodes.at(variable, k) for k in (lag + 1, lag - 1) if k in nodes.lags + nodes.spare]
            sets[growth.target, source] = Sets([()], {*growth.test(source)[1], *beside[:1]})
    skeleton.prune(log, sets, 0)


def _add_same_time_links(
    log: Log, knowledge: Knowledge, skeleton: Skeleton, growths: dict[int, Growth], may_be_none: bool, screen: Screen
) -> None:
    """Condition on the lagged parents of both ends and on subsets of same-time neighbours (as in Runge 2020).

    A neighbour may be an effect of an end, and given an effect alone, a true link's dependence can cancel. So a link
    goes only if it is also separated given those neighbours' own lagged parents. A test of series has no shortcut, so
    of each size only the subsets that a rough score finds likeliest are tried.

    If there `may_be_none`, that is tested first, for all the pairs together.
    A link that missing cells leave no rows to test is in no set, where it would leave every other test without rows.
    """
    nodes = log.nodes
    untestable = {(target, source) for target, growth in growths.items() for source in growth.untestable}
    around = nodes.neighbours(skeleton.links - untestable)
    past = {t: {*filter(nodes.lag, around[t])} for t in range(len(nodes.names))}
    past |= {target: past[target].union(growth.anchor) for target, growth in growths.items()}

    def with_parents(test: Test) -> Test:
        link, given = test
        more = knowledge.may_condition_on(link, set().union(*(past.get(node, ()) for node in given)))
        return test_of(*link, [*given, *sorted(more.difference(link, given))][: log.max_depth])

    def sets_of(links: set[Pair]) -> dict[Pair, Sets]:
        around = nodes.neighbours(link for link in skeleton.links - untestable if not nodes.lag(link[1]))
        ends = {link: [end for end in link if not nodes.lag(end)] for link in links - knowledge.required_pairs}
        return {
            link: Sets([around[end] for end in own], {p for end in own for p in past[end]}).allowed(knowledge, link)
            for link, own in ends.items()
        }

    skeleton.links.update((a, b) for a in growths for b in growths if a < b and not knowledge.excludes(a, b))
    first = [*chain(*level_tests(log, sets_of({p for p in skeleton.links if not nodes.lag(p[1])}), 0).values())]
    skeleton.run(log, first, "depth 0")
    untestable.update(test[0] for test in first if log.results[test].flag == "too few rows")
    told = list(filter(log.is_informative, first))
    if may_be_none and told and _joint_pvalue([log.pvalue(*test) for test in told]) > log.alpha:
        for test in told:
            skeleton.separate(*test)

    score = cache(lambda: screen({*past, *chain(*past.values())}))
    for depth in log.depths()[1:]:
        if not (level := level_tests(log, sets_of(skeleton.links - _bridges(nodes, skeleton.links)), depth)):
            break
        level = {link: screened.hopeful(log, link, tests, score()) for link, tests in level.items()}
        screened.in_turns(skeleton, log, level, _LIKELIEST, f"depth {depth}", confirming=with_parents)


def _joint_pvalue(pvalues: list[float]) -> float:
    """Return twice the lesser of m min p, for one strong link, and Fisher's P(χ²(2m) > −2 Σ log p), for many weak."""
    fisher = chdtrc(2 * len(pvalues), -2 * np.log(np.maximum(pvalues, 1e-300)).sum())
    return 2 * float(min(len(pvalues) * min(pvalues), fisher))


def _bridges(nodes: Nodes, links: set[Pair]) -> set[Pair]:
    """Return the same-time links without which no chain of links, at any lags, would join their two series.

    Nothing else can explain such a dependence, so a further test could only remove a true link by chance.
    """
    series = nx.MultiGraph([(nodes.variable(a), nodes.variable(b)) for a, b in links])
    return {pair(*ends) for ends in nx.bridges(series)} & links


def _blankets(skeleton: Skeleton, grown: dict[int, list[int]]) -> dict[int, set[int]]:
    """Return a superset of each target's Markov blanket in the window.

    If any set separates a link, so does a subset of these nodes. Possible-D-Sep would miss nodes that are joined to the
    target only through the past beyond the window.
    """
    present = nx.Graph(skeleton.links).subgraph(grown).copy()
    present.add_nodes_from(grown)
    return {
        target: component.union(*(grown[member] for member in component))
        for component in nx.connected_components(present)
        for target in component
    }


def _widen(blankets: dict[int, set[int]], knowledge: Knowledge, skeleton: Skeleton) -> None:
    """Add to each blanket the neighbours of its members that cannot be ancestors of the target, as in a later tier.

    Those neighbours were tested against the target without conditioning on such members. If a member is a collider
    between the two, the neighbour belongs in the blanket, but those tests could not show it.
    """
    nodes = knowledge.nodes
    around = nodes.neighbours(copy for link in skeleton.links for copy in nodes.copies(link))
    for target, blanket in blankets.items():
        passed: set[int] = set()
        while later := {node for node in blanket - passed if not knowledge.may_be_ancestor(node, target)}:
            passed |= later
            blanket.update(other for node in later for other in around[node] if nodes.has_columns(other))
