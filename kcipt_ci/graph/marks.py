"""The graph that every search builds: edges with a mark at each end, and the reason for each mark."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

import networkx as nx

from kcipt_ci._utils.findings import Finding
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.graph.nodes import Nodes, Pair, pair


class Mark(Enum):
    """At a's end of an edge with b, a tail says that a causes b, an arrowhead that it does not, a circle neither."""

    TAIL = "tail"
    ARROW = "arrow"
    CIRCLE = "circle"


TAIL, ARROW, CIRCLE = Mark

_SYMBOLS = {"-": TAIL, ">": ARROW, "<": ARROW, "o": CIRCLE}


def marks_of(kind: str) -> tuple[Mark, Mark]:
    """Return the marks at the source and at the target of an edge written like "o->"."""
    return _SYMBOLS[kind[0]], _SYMBOLS[kind[-1]]


_KIND_OF = {marks_of(kind): kind for kind in ("-->", "<->", "o->", "o-o")}

# The reasons for a mark, in the order of how much each assumes.
Basis = Literal["knowledge", "time", "intervention", "collider", "rule", "shape", "score"]
End = tuple[int, int]  # one end of an edge: the node at that end, and the node at the other
Claim = dict[End, Mark]  # marks that rest on one piece of evidence
Passes = Callable[[int, int, int], bool]  # whether a triple is unshielded, and known to be no collider


class Weighed(NamedTuple):
    """The evidence for one direction of an edge, as `Discovery.directions` describes it."""

    margin: float
    confirmed_by: str
    vote: float
    depth: float
    trust: float
    without_looks: float
    with_looks: float


def directed(source: int, target: int) -> Claim:
    return {(source, target): TAIL, (target, source): ARROW}


def arrowheads(node: int, *others: int) -> Claim:
    return {(node, other): ARROW for other in others}


class MarkedGraph:
    """A PAG if `hidden_causes`, and otherwise a partially directed graph. Every mark starts as a circle.

    An edge and its marks hold at every shift in time, and are stored once, at the shift that ends in the present.

    Attributes
    ----------
    knowledge
        What is known beforehand. No claim may complete a directed path from one of its tiers to an earlier one.
    around
        Each node's neighbours.
    disputed
        Marks that stay circles, because claims on them conflict.
    contradicted
        Links whose marks were kept although a later claim contradicted them.
    confounded
        Links that stay open because a hidden common cause fits them best, though none is allowed.
    withheld
        Links that stay open because their ends look like measures of one hidden variable.
    colliders
        The unshielded triples a → b ← c that the tests found, whether or not both arrows were drawn.
    chances
        For a link (a, b), the probability that a is the cause if one of them is, where the search weighed it.
    weighed
        For each direction of such a link, the evidence that was weighed.
    hidden_chances
        For a link, the probability that neither end causes the other, where the search weighed it.
    notes
        Warnings from the steps that set the marks.
    """

    def __init__(
        self, nodes: Nodes, links: Iterable[Pair], hidden_causes: bool, knowledge: Knowledge | None = None
    ) -> None:
        self.knowledge = knowledge or Knowledge(nodes, hidden_causes=hidden_causes)
        self.nodes, self.links, self.hidden_causes = nodes, set(links), hidden_causes
        self.around = nodes.neighbours(copy for link in self.links for copy in nodes.copies(link))
        self.disputed: set[End] = set()
        self.contradicted: set[Pair] = set()
        self.confounded: set[Pair] = set()
        self.withheld: set[Pair] = set()
        self.colliders: set[tuple[int, int, int]] = set()
        self.chances: dict[Pair, float] = {}
        self.weighed: dict[End, Weighed] = {}
        self.hidden_chances: dict[Pair, float] = {}
        self.notes: list[Finding] = []
        self._marks: dict[End, Mark] = {}
        self._bases: dict[End, Basis] = {}

    @classmethod
    def from_marks(cls, nodes: Nodes, marks: Mapping[End, Mark], hidden_causes: bool) -> "MarkedGraph":
        """Return a finished graph, given the marks at both ends of each edge."""
        graph = cls(nodes, (pair(*end) for end in marks), hidden_causes)
        graph._marks = {end: mark for end, mark in marks.items() if mark is not CIRCLE}
        return graph

    def mark(self, node: int, other: int) -> Mark:
        """Return the mark at `node` on its edge with `other`."""
        return self._marks.get(self.nodes.latest(node, other), CIRCLE)

    def is_open(self, node: int, other: int) -> bool:
        """Return whether a step may still set this mark."""
        end = self.nodes.latest(node, other)
        return end not in self._marks and end not in self.disputed and not self.withholds(*end)

    def withhold(self, pairs: set[Pair]) -> None:
        """Let no later step mark these pairs' links, unless an end is marked already."""
        self.withheld |= {link for link in self.links & pairs if not self.basis(link)}

    def withholds(self, *path: int) -> bool:
        """Return whether an edge of the path is withheld."""
        return bool(self.withheld) and any(pair(*ends) in self.withheld for ends in pairwise(path))

    def is_unshielded(self, a: int, b: int, c: int) -> bool:
        """Return whether the path a – b – c has ends that are not adjacent, and no edge whose marks are withheld."""
        return a != c and c not in self.around[a] and not self.withholds(a, b, c)

    def is_known(self, node: int, other: int) -> bool:
        """Return whether this mark comes from knowledge."""
        return self._bases.get(self.nodes.latest(node, other)) == "knowledge"

    def ends(self) -> Iterator[End]:
        for a, b in self.links:
            yield from ((a, b), (b, a))

    def arcs(self) -> list[Pair]:
        """Return the directed edges, each as its cause and its effect."""
        return [end for end in self.ends() if self.mark(*end) is TAIL]

    def parents(self, node: int) -> set[int]:
        return {other for other in self.around[node] if self.mark(other, node) is TAIL}

    def into(self, node: int) -> set[int]:
        """Return the neighbours whose edges have an arrowhead at the node."""
        return {other for other in self.around[node] if self.mark(node, other) is ARROW}

    def kind(self, source: int, target: int) -> str | None:
        """Return the edge as it is written from `source`, or None if it is written the other way round."""
        kind = _KIND_OF.get((self.mark(source, target), self.mark(target, source)))
        return "---" if kind == "o-o" and not self.hidden_causes else kind

    def basis(self, link: Pair) -> str:
        """Return the reason for the link's marks: of two, the one that assumes more. An open edge has none."""
        bases = [self._bases[end] for end in (link, link[::-1]) if end in self._bases]
        return max(bases, key=get_args(Basis).index, default="")

    def chance(self, source: int, target: int) -> float:
        """Return the probability that `source` is the cause. It is NaN unless that is known or was weighed."""
        link = pair(source, target)
        if self.basis(link) in ("knowledge", "time") and TAIL in (self.mark(source, target), self.mark(target, source)):
            return float(self.mark(source, target) is TAIL)
        chance = self.chances.get(link, math.nan)
        return (chance if link == (source, target) else 1 - chance) * (1 - self.hidden_chances.get(link, 0))

    def draft(self) -> "MarkedGraph":
        """Return a copy on which marks can be tried."""
        draft = MarkedGraph(self.nodes, self.links, self.hidden_causes, self.knowledge)
        draft.disputed, draft._marks, draft._bases = set(self.disputed), dict(self._marks), dict(self._bases)
        draft.withheld = self.withheld
        return draft

    def at(self, variable: int) -> "MarkedGraph":
        """Return the graph of one variable's edges."""
        return self.only({link for link in self.links if variable in map(self.nodes.variable, link)})

    def only(self, links: set[Pair]) -> "MarkedGraph":
        part = MarkedGraph(self.nodes, links, self.hidden_causes, self.knowledge)
        part.disputed = {end for end in self.disputed if pair(*end) in links}
        part.contradicted, part.confounded = self.contradicted & links, self.confounded & links
        part.colliders, part.chances, part.hidden_chances = self.colliders, self.chances, self.hidden_chances
        part._marks, part._bases, part.withheld = self._marks, self._bases, self.withheld & links
        part.weighed = self.weighed
        return part

    def settle(self, claims: Iterable[Claim], basis: Basis, unless: Iterable[Claim] = ()) -> bool:
        """Set the marks of several claims at once, so that their order plays no part. Return whether any mark was set.

        A claim that contradicts a mark already set is ignored. A mark stays a circle permanently if the claims disagree
        on it, or if it would close a cycle or a path to an earlier tier. So does a mark that a claim in `unless`
        opposes. The claims in `unless` set no marks themselves.
        """
        wanted: dict[End, set[Mark]] = {}
        for claim in map(self._implied, claims):
            if against := [end for end, mark in claim if self._marks.get(end, mark) is not mark]:
                self.contradicted.update(pair(*end) for end in against)
            else:
                for end, mark in (each for each in claim if not self.withholds(*each[0])):
                    wanted.setdefault(end, set()).add(mark)
        for end, mark in (each for claim in unless for each in self._implied(claim)):
            if end in wanted and self.is_open(*end):
                wanted[end].add(mark)
        self._dispute(end for end, marks in wanted.items() if len(marks) > 1)
        new = {end: marks.pop() for end, marks in wanted.items() if self.is_open(*end)}
        if new:
            self._dispute(new.keys() & self._on_cycles(self._marks | new))
        if new and self.knowledge.has_tiers and basis != "time":  # no tier can contradict the order of time
            self._dispute(new.keys() & self._on_paths_back(self._marks | new))
        new = {
            end: mark
            for end, mark in new.items()
            if self.is_open(*end) and (mark is ARROW or end[::-1] not in self.disputed)
        }
        self._marks |= new
        self._bases |= dict.fromkeys(new, basis)
        return bool(new)

    def _dispute(self, ends: Iterable[End]) -> None:
        """Keep these marks, and all that would imply them, open for good."""
        for end in ends:
            self.disputed.update([end] if self.hidden_causes else [end, end[::-1]])

    def _implied(self, claim: Claim) -> list[tuple[End, Mark]]:
        """Return the claim's marks, and those that they imply at the other ends of their edges.

        Without selection bias, a tail implies an arrowhead at the other end. Without hidden causes, an arrowhead also
        implies a tail.
        """
        marks = [(self.nodes.latest(*end), mark) for end, mark in claim.items()]
        implying = [(end, mark) for end, mark in marks if mark is TAIL or not self.hidden_causes]
        return marks + [(end[::-1], ARROW if mark is TAIL else TAIL) for end, mark in implying]

    def _on_paths_back(self, marks: dict[End, Mark]) -> set[End]:
        """Return the ends of every directed path from a later tier to an earlier one."""
        arcs = [end for end, mark in marks.items() if mark is TAIL]
        leads_back = self.knowledge.leads_back(arcs)
        return {end for arc in arcs if leads_back(*arc) for end in (arc, arc[::-1])}

    def _on_cycles(self, marks: dict[End, Mark]) -> set[End]:
        """Return the ends of every directed path from a to b that an arrowhead at a, on an edge with b, contradicts."""
        nodes = self.nodes
        # A directed cycle stays within one time step. One that a bidirected edge closes need not.
        ends = [end for end in marks if self.hidden_causes or not nodes.lag(max(end))]
        arcs = nx.DiGraph(copy for end in ends if marks[end] is TAIL for copy in nodes.copies(end))
        found: set[End] = set()
        if not self.hidden_causes and nx.is_directed_acyclic_graph(arcs):
            return found
        for a, b in ends:
            if marks[a, b] is ARROW and a in arcs and b in arcs and nx.has_path(arcs, a, b):
                between = (nx.descendants(arcs, a) & nx.ancestors(arcs, b)) | {a, b}
                found.add((a, b))
                found.update(nodes.latest(*end) for arc in arcs.subgraph(between).edges for end in (arc, arc[::-1]))
        return found
