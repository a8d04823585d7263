"""The marks that all Markov equivalent graphs share, found by listing those graphs. For small graphs only.

A graph here is {(a, b): the mark at a on its edge with b}.
"""

from itertools import combinations

import networkx as nx

from kcipt_ci.graph.marks import ARROW, CIRCLE, TAIL
from kcipt_ci.oracle.separation import DSeparation


def separators(dag, observed):
    """Return a separating set for each pair that has one. If any set serves, the observed ancestors do."""
    test, ancestors = DSeparation(dag, observed), {node: nx.ancestors(dag, node) for node in observed}
    sets = {(a, b): (ancestors[a] | ancestors[b]).intersection(observed) - {a, b} for a, b in combinations(observed, 2)}
    return {(a, b): given for (a, b), given in sets.items() if test.separates({a}, {b}, given)}


def true_marks(dag, links):
    return {(a, b): TAIL if nx.has_path(dag, a, b) else ARROW for link in links for a, b in (link, link[::-1])}


def shared_marks(dag, observed, hidden_causes, allowed=lambda a, b: True):
    """Return the PAG or the CPDAG of `dag` over `observed`, among the graphs whose arcs are all `allowed`."""
    sets = separators(dag, observed)
    links = [link for link in combinations(observed, 2) if link not in sets]
    truth = true_marks(dag, links)
    choices = [(TAIL, ARROW), (ARROW, TAIL), (ARROW, ARROW)][: 2 + hidden_causes]

    def complete(marks, left, differing):
        """Return an equivalent graph that extends `marks` and differs from the truth at the end `differing`."""
        if not left:
            return marks if _implies(marks, observed, sets) else None
        a, b = left[0]
        for at_a, at_b in choices:
            more = marks | {(a, b): at_a, (b, a): at_b}
            if more.get(differing) is truth[differing] or not all(
                allowed(*end) for end in ((a, b), (b, a)) if more[end] is TAIL
            ):
                continue
            fits = _same_colliders(more, truth, a, b) and _is_ancestral(more)
            if fits and (found := complete(more, left[1:], differing)):
                return found
        return None

    shared = dict(truth)
    for end in truth:
        if shared[end] is not CIRCLE:
            other = complete({}, sorted(links, key=lambda link: -len(set(link) & set(end))), end) or truth
            shared |= {each: CIRCLE for each in truth if other[each] is not truth[each]}
    return shared


def _same_colliders(marks, truth, a, b):
    """Equivalent graphs have the same unshielded colliders, so this only cuts the listing short."""
    return all(
        (marks[middle, end] is marks[middle, c] is ARROW) == (truth[middle, end] is truth[middle, c] is ARROW)
        for middle, end in ((a, b), (b, a))
        for node, c in marks
        if node == middle and c != end and (c, end) not in truth
    )


def _is_ancestral(marks):
    causes = {end for end, mark in marks.items() if mark is TAIL}
    while more := {(a, d) for a, b in causes for c, d in causes if b == c} - causes:
        causes |= more
    return all(marks.get(end) is not ARROW for end in causes)


def _implies(marks, observed, sets):
    dag = nx.DiGraph(end for end, mark in marks.items() if mark is TAIL)
    dag.add_nodes_from(observed)
    dag.add_edges_from((frozenset(end), end[0]) for end in marks if marks[end] is marks[end[::-1]])
    test = DSeparation(dag, observed)
    return all(test.separates({a}, {b}, given) for (a, b), given in sets.items())
