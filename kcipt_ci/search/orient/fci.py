"""The rules of Zhang (2008), which with the colliders set every mark that all the fitting MAGs share.

Rules 5 to 7 serve selection bias, which is assumed away. A * is any mark. Where the paper asks that two nodes be
nonadjacent, the tests must also have shown that the triple is no collider.
"""

from collections.abc import Iterator
from itertools import combinations

from kcipt_ci.graph.marks import ARROW, CIRCLE, Basis, Claim, MarkedGraph, arrowheads, directed
from kcipt_ci.search.orient.colliders import Separators
from kcipt_ci.search.orient.paths import against_tiers, reach


def orient(graph: MarkedGraph, separators: Separators, basis: Basis = "rule", among: Claim | None = None) -> None:
    """Set the marks that the rules imply. If `among` is given, only the marks that it contains may be set.

    The rules run in stages. A stage runs only when the earlier ones set no further mark, since its rules rest on more
    tests.
    """

    def allowed(claim: Claim) -> Claim:
        return claim if among is None else {end: mark for end, mark in claim.items() if among.get(end) is mark}

    stages = (_rule_1, _rule_2, _rule_3, _rule_of_tiers), (_rule_4,), (_rule_8, _rule_9, _rule_10)
    while any(graph.settle([allowed(c) for rule in rules for c in rule(graph, separators)], basis) for rules in stages):
        pass


def _circles(graph: MarkedGraph) -> Iterator[tuple[int, int]]:
    """Yield each open mark at every shift in time, since a rule may need later nodes."""
    return (copy for end in graph.ends() if graph.is_open(*end) for copy in graph.nodes.copies(end))


def _half_directed(graph: MarkedGraph) -> Iterator[tuple[int, int]]:
    return ((a, c) for a, c in _circles(graph) if graph.mark(c, a) is ARROW)


def _rule_1(graph: MarkedGraph, separators: Separators) -> Iterator[Claim]:
    """a *→ b o-* c gives b → c."""
    for b, c in _circles(graph):
        if any(separators.passes(a, b, c) for a in graph.into(b)):
            yield directed(b, c)


def _rule_2(graph: MarkedGraph, separators: Separators) -> Iterator[Claim]:
    """a → b *→ c or a *→ b → c, with a *-o c, gives a *→ c."""
    for c, a in _circles(graph):
        if any(a in graph.parents(b) for b in graph.into(c)) or any(a in graph.into(b) for b in graph.parents(c)):
            yield arrowheads(c, a)


def _rule_3(graph: MarkedGraph, separators: Separators) -> Iterator[Claim]:
    """a *→ b ←* c and a *-o d o-* c, with d *-o b, give d *→ b."""
    for b, d in _circles(graph):
        if any(separators.passes(a, d, c) for a, c in combinations(graph.into(b) & graph.around[d], 2)):
            yield arrowheads(b, d)


def _rule_of_tiers(graph: MarkedGraph, separators: Separators) -> Iterator[Claim]:
    """a o-* b gives a ←* b, if a → b would lead to an earlier tier."""
    return (arrowheads(a, b) for a, b in against_tiers(graph, separators.passes))


def _rule_4(graph: MarkedGraph, separators: Separators) -> Iterator[Claim]:
    """On a discriminating path d, ..., a, b, c: b → c if b is in the sets that separate d and c, or else a ↔ b ↔ c."""
    paths = [
        (d, a, b, c)
        for c in graph.around
        for a in graph.parents(c)
        for b in graph.into(a) & graph.around[c]
        if CIRCLE in (graph.mark(b, c), graph.mark(b, a))
        for d in _discriminating_starts(graph, a, b, c)
    ]
    separators.survey((d, b, c) for d, _, b, c in paths)
    for d, a, b, c in paths:
        if (held := separators.contain(d, c, b)) is not None:
            yield directed(b, c) if held else arrowheads(b, a, c) | arrowheads(c, b)


def _discriminating_starts(graph: MarkedGraph, a: int, b: int, c: int) -> set[int]:
    """Return the nodes, not adjacent to c, that reach a through colliders which are all parents of c."""
    parents, seen, frontier, starts = graph.parents(c), {a, b, c}, [a], set()
    while frontier:
        collider = frontier.pop()
        for node in graph.into(collider) - seen:
            if node not in graph.around[c]:
                starts.add(node)
            elif node in parents and graph.mark(node, collider) is ARROW:
                seen.add(node)
                frontier.append(node)
    return starts


def _rule_8(graph: MarkedGraph, separators: Separators) -> Iterator[Claim]:
    """a → b → c, with a o→ c, gives a → c."""
    for a, c in _half_directed(graph):
        if any(a in graph.parents(b) for b in graph.parents(c)):
            yield directed(a, c)


def _rule_9(graph: MarkedGraph, separators: Separators) -> Iterator[Claim]:
    """a o→ c, with an uncovered potentially directed path a, b, ..., c where b and c are nonadjacent, gives a → c."""
    for a, c in _half_directed(graph):
        if any(separators.passes(c, a, b) and c in reach(graph, separators.passes, a, b) for b in graph.around[a]):
            yield directed(a, c)


def _rule_10(graph: MarkedGraph, separators: Separators) -> Iterator[Claim]:
    """a o→ c, with uncovered potentially directed paths to c's parents from nonadjacent first nodes, gives a → c."""
    for a, c in _half_directed(graph):
        if len(parents := graph.parents(c)) > 1:
            firsts = [b for b in graph.around[a] if parents & reach(graph, separators.passes, a, b)]
            if any(separators.passes(b, a, d) for b, d in combinations(firsts, 2)):
                yield directed(a, c)
