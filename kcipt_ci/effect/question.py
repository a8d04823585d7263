"""The adjustments that a graph allows for the effect of one variable on another.

An open edge is one whose direction is not known. Where an open edge of the treatment decides what to adjust for, both
of its directions are followed, as in IDA (Maathuis, Kalisch and Bühlmann 2009). Once all the treatment's edges are
directed, its parents are a valid adjustment set, unless a cause is hidden.

A search keeps an edge only on strong evidence, so a graph that it found may lack a confounder's weaker edge. Such a
graph only says what must not be adjusted for: the set also takes all that is known to come before the treatment, and
the neighbours of both ends that it cannot cause.
"""

import math
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

import networkx as nx

from kcipt_ci._utils.validation import as_list, check_integer, listing, position
from kcipt_ci.effect.model import Model
from kcipt_ci.exceptions import InputError
from kcipt_ci.graph.adjustment import Adjustment, NoAdjustmentError, OpenEdgeError, ReversedError
from kcipt_ci.graph.edges import Edge
from kcipt_ci.graph.marks import ARROW, CIRCLE, TAIL, End, Mark, MarkedGraph, marks_of
from kcipt_ci.graph.nodes import Arc, Nodes, name_order

_MOST_BRANCHES = 64  # each may cost a second or so to estimate
_PAST = "the more distant past"

Place = tuple[Hashable, int]  # a variable, and how many steps it lies before the outcome


class Branch(NamedTuple):
    """One way to direct the treatment's open edges, with an adjustment set that is valid for it.

    Attributes
    ----------
    adjusted
        The adjustment set, or None if the outcome comes first in this branch.
    confounders, spare
        Those in the set that confound the effect or are causes of the treatment, and those that are in it only because
        they come before the treatment.
    assumed
        The directions that this branch gives to open edges.
    mediators
        The nodes that may lie on a causal path, the outcome included. It is empty if there is no such path.
    may_be_reversed
        Whether the outcome may be a cause of the treatment.
    """

    adjusted: tuple[int, ...] | None
    confounders: set[int]
    spare: set[int]
    assumed: tuple[Arc, ...]
    mediators: set[int]
    may_be_reversed: bool


class Question:
    """The effect of node `x` on node `y`. A series is unrolled as far back as the parents of the treatment.

    `by` is the variable whose levels are subgroups.
    """

    def __init__(
        self,
        model: Model,
        treatment: Any,
        outcome: Any,
        lag: int | None = None,
        include: Any = None,
        exclude: Any = None,
        by: Any = None,
    ) -> None:
        self.model = model
        treatment, outcome = self._find(treatment, "treatment"), self._find(outcome, "outcome")
        self.lag = lag = self._checked_lag(treatment, outcome, lag)
        if treatment == outcome and not lag:
            raise ValueError(f"treatment and outcome are both {outcome!r}. Name two different variables.")
        self._depth = lag + max(model.lags, default=0)
        names = [*sorted(model.names, key=name_order), *model.unmeasured]
        self.places: list[Place] = [(name, back) for back in range(self._depth + 1) for name in names] + [(_PAST, 0)]
        self._node = {place: node for node, place in enumerate(self.places[:-1])}
        self._unmeasured = {n for place, n in self._node.items() if place[0] in model.unmeasured} | {len(self._node)}
        self.x, self.y = self._node[treatment, lag], self._node[outcome, 0]
        self.by = None if by is None else self._node[self._find(by, "by"), lag]
        self._include, self._exclude = self._listed(include, "include", [lag]), self._listed(exclude, "exclude", None)
        self._include |= set() if self.by is None else {self.by}
        self.measured = set(self._node.values()) - self._unmeasured - self._exclude
        self._earlier = {self._node[name, lag] for name in model.known_before(treatment)}
        self._earlier.update(node for (_, back), node in self._node.items() if back > lag)
        self._take(model)
        self._check_choices()
        self._marked = {self._node[name, 0] for name in model.adjusted} - self._exclude - {self.x, self.y}
        self._include |= self._marked

    def _take(self, model: Model) -> "Question":
        """Put the question to this model's edges."""
        self.model = model
        self._marks = {end: mark for edge in model.edges for end, mark in self._marks_of(edge)}
        after, arcs = model.known_after(self.places[self.x][0]), self._rule().arcs
        later = [node for (name, back), node in self._node.items() if name in after and back <= self.lag]
        self._later = {node for (_, back), node in self._node.items() if back < self.lag}
        self._later = self._later.union(later, *(nx.descendants(arcs, node) for node in later)) - self._unmeasured
        return self

    def label(self, node: int) -> Hashable:
        """Return the node as users see it: a name, or (name, lag) in a time series."""
        return self.places[node] if self.model.lags else self.places[node][0]

    def describe(self, arc: Arc, link: str = " → ") -> str:
        return link.join(repr(self.label(node)) for node in arc)

    def one_set(self) -> Branch:
        """Return a set that is valid whichever way the open edges run, or raise `NoAdjustmentError`."""
        return self._branch((), None)

    def branches(self, optional: Collection[Hashable] = ()) -> list[Branch]:
        """Return the most precise set for each way that the open edges may run, the likeliest first.

        An `optional` variable is adjusted for only if validity needs it, and not for precision. If any of the ways has
        no valid set, raise `NoAdjustmentError`.
        """
        is_exogenous = self.places[self.y][0] in self.model.exogenous and not self._rule().mediators(self.x, self.y)
        if self.y in self._earlier or is_exogenous:
            return [Branch(None, set(), set(), (), set(), False)]
        nodes = {node for (name, _), node in self._node.items() if name in optional}
        found = list(islice(self._branches((), nodes), _MOST_BRANCHES + 1))
        if len(found) > _MOST_BRANCHES:
            raise NoAdjustmentError(
                f"the open edges of {self.label(self.x)!r} allow over {_MOST_BRANCHES} adjustments. Pass the order "
                "that you know as tiers="
            )
        return sorted(found, key=lambda each: (-self._chance(each), not each.mediators))

    def allowing_for_doubt(self, optional: Collection[Hashable] = ()) -> list[Branch]:
        """Return the `branches` of the graph as it is drawn, and then those in which its likely arrows are open too.

        Found arrows that lead from the outcome to the treatment are open in both, and a branch in which the outcome
        comes first is last, since the question is about the other direction. Arrows at a variable that the user has
        included or excluded are relied on.
        """
        model, (treatment, _), (outcome, _) = self.model, self.places[self.x], self.places[self.y]
        against = set() if self.lag or self.y in self._earlier else model.leading(outcome, treatment)
        found = copy(self)._take(model.opened(against, against)).branches(optional)
        chosen = {self.places[node][0] for node in self._include | self._exclude}
        if likely := {edge for edge in model.likely if chosen.isdisjoint(edge[:2])} - against:
            try:
                others = copy(self)._take(model.opened(likely | against, against)).branches(optional)
            except NoAdjustmentError as error:
                raise NoAdjustmentError(f"some arrows are only likely, and without them {error}") from None
            arcs = [(self._node[a, self.lag], self._node[b, self.lag]) for a, b in model.arcs(likely).edges]

            def relying(branch: Branch) -> Branch:
                """Add the likely arrows at the treatment, and those from the set to the outcome, to what is assumed."""
                near = (
                    arc for arc in arcs if self.x in arc or (arc[1] == self.y and arc[0] in (branch.adjusted or ()))
                )
                return branch._replace(assumed=(*sorted(near), *branch.assumed))

            found = [*map(relying, found), *others]
        return sorted(found, key=lambda branch: branch.adjusted is None)

    def doubts(self, branch: Branch) -> list[Edge]:
        """Return the doubtful edges that a branch relies on: its set might be invalid if one had no known direction."""
        adjusted = branch.adjusted or ()
        near, found = {self.x, self.y, *branch.mediators, *adjusted}, []
        for edge in self.model.doubts:
            ends = [end for end, _ in self._marks_of(edge) if near.intersection(end)]
            found += [edge] * (bool(ends) and not self._rule(branch.assumed, ends).is_valid(self.x, self.y, adjusted))
        return found

    def instruments(self) -> dict[int, list[int]]:
        """Return the instruments that the graph shows, each with what must be held fixed for it to be one."""
        return self._rule().instruments(self.x, self.y)

    def _branches(self, assumed: tuple[Arc, ...], optional: set[int]) -> Iterator[Branch]:
        rule = self._rule(assumed)
        undirected = [] if self.model.is_pag else rule.open_neighbours(self.x)
        try:
            branch = self._branch(assumed, optional)
            # In a found graph, any cause of the treatment may be a confounder, so every open edge of it matters.
            undirected = [node for node in undirected if self.model.found is not None and node not in self._exclude]
            if not undirected:
                yield branch
                return
        except ReversedError:
            yield Branch(None, set(), set(), assumed, set(), bool(assumed))
            return
        except NoAdjustmentError as error:
            if not undirected:
                condition = f"if {' and '.join(map(self.describe, assumed))}, then " if assumed else ""
                raise NoAdjustmentError(f"{condition}{error}") from None
            undirected = [error.neighbour] if isinstance(error, OpenEdgeError) else undirected
        ways = (self.x, undirected[0]), (undirected[0], self.x)
        arcs = [arc for arc in ways if not nx.has_path(rule.arcs, *arc[::-1])]
        for arc in [arc for arc in arcs if not self._makes_collider(arc, assumed)] or arcs:
            yield from self._branches((*assumed, arc), optional)

    def _makes_collider(self, arc: Arc, assumed: tuple[Arc, ...]) -> bool:
        """Return whether `arc` and an arc in `assumed` make a collider at the treatment that the graph rules out.

        Arrows that the graph already has are not checked: an edge that was left open beside one may run either way.
        """
        parents = [source for source, target in assumed if target == self.x]
        return arc[1] == self.x and any(
            (parent, arc[0]) not in self._marks and self._passes(parent, self.x, arc[0]) for parent in parents
        )

    def _branch(self, assumed: tuple[Arc, ...], optional: set[int] | None) -> Branch:
        if self.model.is_selected:
            raise NoAdjustmentError(
                "an undirected edge in a MAG means that the rows were selected, which no adjustment allows for. If "
                "only its direction is unknown, write a pdag"
            )
        rule, (x, y) = self._rule(assumed), (self.x, self.y)
        try:
            confounders = set(rule.find(x, y, self._include, self._exclude | self._later))
            found = (
                confounders
                if optional is None
                else set(rule.find(x, y, self._include, self._exclude | self._later, optional))
            )
        except NoAdjustmentError as error:
            raise self._explained(assumed, error) from None
        spare: set[int] = set()
        if self.model.found is not None:
            causes = set(rule.arcs.pred[x])
            near, spare = self._suspects(rule)
            wanted = (near | spare) - ((optional or set()) - causes) - found - self._exclude - self._later
            found, spare = rule.widened(x, y, found, wanted), spare - near - found
            confounders |= causes
        adjusted = sorted(found, key=lambda node: (self.places[node][1], self.model.names.index(self.places[node][0])))
        may_be_reversed = x in rule.may_cause(y) and y not in self._later
        return Branch(
            tuple(adjusted), confounders & found, spare & found, assumed, rule.mediators(x, y), may_be_reversed
        )

    def _suspects(self, rule: Adjustment) -> tuple[set[int], set[int]]:
        """Return the neighbours of both ends that the treatment cannot cause, and all that is known to precede it."""
        x, y, treatment = self.x, self.y, self.places[self.x][0]
        # The graph may lack the path from x to y, so what y may cause is not safe either.
        after = (rule.may_cause(x) | rule.may_cause(y)) - self._earlier - nx.ancestors(rule.arcs, x) | {x, y}
        exogenous = {node for (name, _), node in self._node.items() if name in self.model.exogenous}
        instruments = {self._node[a, 0] for a, b in self.model.instruments if b == treatment}
        barred = after | instruments | self._unmeasured
        return {b for a, b in self._marks if a in (x, y)} - barred, (self._earlier | exogenous) - barred

    def _explained(self, assumed: tuple[Arc, ...], error: NoAdjustmentError) -> NoAdjustmentError:
        """Return an error that names the barred nodes that would give a valid set, or `error` if there are none."""
        if self._marked:
            with suppress(NoAdjustmentError):
                self._rule(assumed).find(self.x, self.y, self._include - self._marked, self._exclude | self._later)
                return NoAdjustmentError(
                    f"the graph marks {listing(map(self.label, sorted(self._marked)))} as adjusted, which no valid set "
                    "allows. Remove the mark, or overrule it with exclude="
                )
        barred = [
            (self._exclude, "it needs {}, which is excluded"),
            (self._later, "it needs {}, which comes after the treatment"),
            (self._unmeasured, "a path through a hidden cause stays open: {} is unmeasured"),
        ]
        for count, (nodes, reason) in enumerate(barred, 1):
            rest = set[int]().union(*(each for each, _ in barred[count:]))
            try:
                needed = self._rule(assumed, measured=True).find(self.x, self.y, self._include, rest)
            except NoAdjustmentError:
                continue
            return NoAdjustmentError(reason.format(listing(map(self.label, sorted(nodes.intersection(needed))))))
        return error

    def _rule(self, assumed: Sequence[Arc] = (), opened: Sequence[End] = (), measured: bool = False) -> Adjustment:
        """Return the criterion on the graph with the `assumed` arcs, and with circles at the `opened` ends."""
        model, directed = self.model, {end: m for a, b in assumed for end, m in (((a, b), TAIL), ((b, a), ARROW))}
        if assumed and model.closed:
            edges = model.closed([(self.places[a][0], self.places[b][0]) for a, b in assumed])
            directed = {end: mark for edge in edges for end, mark in self._marks_of(edge)}
        nodes = Nodes(tuple(map(self.label, range(len(self.places)))), (), 0, 0)
        graph = MarkedGraph.from_marks(nodes, self._marks | directed | dict.fromkeys(opened, CIRCLE), model.is_pag)
        exogenous = {node for (name, _), node in self._node.items() if name in model.exogenous}
        unmeasured = set() if measured and not model.is_pag else self._unmeasured
        is_complete = model.is_complete and not (assumed or model.lags)
        return Adjustment(graph, self._passes, is_complete, unmeasured, exogenous, {self.x: self._earlier})

    def _passes(self, a: int, b: int, c: int) -> bool:
        return not self.model.lags and self.model.passes(self.label(a), self.label(b), self.label(c))

    def _marks_of(self, edge: Edge) -> Iterator[tuple[End, Mark]]:
        """Yield the marks of an edge's copy at each time step. One node stands for all sources before the window."""
        source, target, kind, lag = edge
        for back in range(self._depth + 1):
            a, b = self._node.get((source, back + lag), len(self._node)), self._node[target, back]
            drawn = "-->" if a == len(self._node) else "o-o" if kind == "---" else kind
            yield from zip(((a, b), (b, a)), marks_of(drawn), strict=True)

    def _chance(self, branch: Branch) -> float:
        return math.prod(self.model.chances.get((self.places[a][0], self.places[b][0]), 0.5) for a, b in branch.assumed)

    def _find(self, name: Any, argument: str) -> Hashable:
        if isinstance(name, Hashable) and name in self.model.unmeasured:
            raise ValueError(f"{argument}: {name!r} is unmeasured. Name a column of the table.")
        return self.model.names[position(self.model.names, name, argument)]

    def _checked_lag(self, treatment: Hashable, outcome: Hashable, lag: int | None) -> int:
        """Check `lag`, or choose it if it is None.

        The default is the least total lag of a possibly causal path from the treatment to the outcome. Without such a
        path, it is the shortest lag that was searched.
        """
        if lag is not None:
            check_integer("lag", lag, 0)
            if lag and not self.model.lags:
                raise InputError("lag belongs to a time series. Search with max_lag, or drop it.", "max_lag")
            if not (lag or self.model.has_same_time_links):
                raise InputError(
                    "lag is 0, and links within the same step were not searched. Pass same_time=True.", "same_time"
                )
            return int(lag)
        if not self.model.lags:
            return 0
        steps = nx.MultiDiGraph()
        for source, target, kind, back in self.model.edges:
            for a, b, mark in zip((source, target), (target, source), marks_of(kind)[: 1 + (not back)], strict=False):
                steps.add_edges_from([(a, b)] * (mark is not ARROW), weight=back)
        lengths = nx.single_source_dijkstra_path_length(steps, treatment) if treatment in steps else {}
        return int(lengths[outcome]) if treatment != outcome and outcome in lengths else self.model.lags[0]

    def _listed(self, items: Any, argument: str, lags: list[int] | None) -> set[int]:
        """Return the nodes that `include` or `exclude` names.

        In a time series an item is (name, lag), or a bare name. A bare name stands for that variable at each of `lags`,
        or at every lag if `lags` is None.
        """
        found: set[int] = set()
        is_one = isinstance(items, tuple) and (items in self.model.names or self._is_place(items))
        for item in [items] if is_one else as_list(items):
            if self._is_place(item):
                if item not in self._node:
                    raise ValueError(f"{argument}: the lag of {item!r} must be from 0 to {self._depth}.")
                found.add(self._node[item])
            else:
                found.update(self._node[self._find(item, argument), back] for back in lags or range(self._depth + 1))
        return found

    def _is_place(self, item: Any) -> bool:
        is_pair = isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], Integral)
        return bool(self.model.lags) and is_pair and item[0] in self.model.names

    def _check_choices(self) -> None:
        refused = {
            "is the treatment or the outcome": {self.x, self.y},
            "is excluded too": self._exclude,
            "comes after the treatment, by knowledge or in time, so it may be an effect of it": self._later,
            "is an effect of the treatment, by the graph": nx.descendants(self._rule().arcs, self.x) & {self.by},
        }
        for reason, nodes in refused.items():
            if self.by is not None and self.by in nodes:
                raise ValueError(
                    f"by: {self.label(self.by)!r} {reason}. Name a variable that is set before the treatment."
                )
            if wrong := self._include & nodes:
                raise ValueError(f"include: {self.label(min(wrong))!r} {reason}. Take it out of include.")
