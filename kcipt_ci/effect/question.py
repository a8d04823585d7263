"""The adjustments that a graph allows for the effect of one variable on another.

An open edge is one whose direction is not known. Where an open edge of the treatment decides what to adjust for, both
of its directions are followed, as in IDA (Maathuis, Kalisch and Bühlmann 2009). Once all the treatment's edges are
directed, its parents are a valid adjustment set, unless a cause is hidden.

A search keeps an edge only on strong evidence, so a graph that it found may lack a confounder's weaker edge. Such a
graph only says what must not be adjusted for: the set also takes all that is known to come before the treatment, and
the neighbours of both ends that it cannot cause.
"""

import math
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import islice
from typing import NamedTuple

import networkx as nx

from kcipt_ci._utils.validation import listing
from kcipt_ci.effect.window import Window
from kcipt_ci.graph.adjustment import Adjustment, NoAdjustmentError, OpenEdgeError, ReversedError
from kcipt_ci.graph.edges import Edge
from kcipt_ci.graph.nodes import Arc

_MOST_BRANCHES = 64  # each may cost a second or so to estimate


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


class Question(Window):
    """The ways to identify the effect of node `x` on node `y`."""

    def one_set(self) -> Branch:
        """Return a set that is valid whichever way the open edges run, or raise `NoAdjustmentError`."""
        return self._branch((), None)

    def branches(self, optional: Collection[Hashable] = ()) -> list[Branch]:
        """Return the most precise set for each way that the open edges may run, the likeliest first.

        An `optional` variable is adjusted for only if validity needs it, and not for precision. If any of the ways has
        no valid set, raise `NoAdjustmentError`.
        """
        is_exogenous = self.places[self.y][0] in self.model.exogenous and not self.rule().mediators(self.x, self.y)
        if self.y in self.earlier or is_exogenous:
            return [Branch(None, set(), set(), (), set(), False)]
        nodes = {node for (name, _), node in self.node.items() if name in optional}
        found = list(islice(self._branches((), nodes), _MOST_BRANCHES + 1))
        if len(found) > _MOST_BRANCHES:
            raise NoAdjustmentError(
                f"the open edges of {self.label(self.x)!r} allow over {_MOST_BRANCHES} adjustments. Pass the order "
                "that you know as tiers="
            )
        return sorted(found, key=lambda each: (-self._chance(each), not each.mediators))

    def every_branch(self, optional: Collection[Hashable] = ()) -> list[Branch]:
        """Return the `branches` of the graph as it is drawn, and then those in which its likely arrows are open too.

        Found arrows that lead from the outcome to the treatment are open in both, and a branch in which the outcome
        comes first is last, since the question is about the other direction. Arrows at a variable that the user has
        included or excluded are relied on.
        """
        model, (treatment, _), (outcome, _) = self.model, self.places[self.x], self.places[self.y]
        against = set() if self.lag or self.y in self.earlier else model.leading(outcome, treatment)
        found = copy(self).take(model.opened(against, against)).branches(optional)
        chosen = {self.places[node][0] for node in self.include | self.exclude}
        if likely := {edge for edge in model.likely if chosen.isdisjoint(edge[:2])} - against:
            try:
                others = copy(self).take(model.opened(likely | against, against)).branches(optional)
            except NoAdjustmentError as error:
                raise NoAdjustmentError(f"some arrows are only likely, and without them {error}") from None
            arcs = [(self.node[a, self.lag], self.node[b, self.lag]) for a, b in model.arcs(likely).edges]

            def relying(branch: Branch) -> Branch:
                """Add the likely arrows at the treatment, and those from the set to the outcome, to what is assumed."""
                near = (
                    arc for arc in arcs if self.x in arc or (arc[1] == self.y and arc[0] in (branch.adjusted or ()))
                )
                return branch._replace(assumed=(*sorted(near), *branch.assumed))

            found = [*map(relying, found), *others]
        return sorted(found, key=lambda branch: branch.adjusted is None)

    def unsure_edges(self, branch: Branch) -> list[Edge]:
        """Return the unsure edges that a branch relies on: its set might be invalid if one had no known direction."""
        adjusted = branch.adjusted or ()
        near, found = {self.x, self.y, *branch.mediators, *adjusted}, []
        for edge in self.model.unsure:
            ends = [end for end, _ in self.marks_of(edge) if near.intersection(end)]
            found += [edge] * (bool(ends) and not self.rule(branch.assumed, ends).is_valid(self.x, self.y, adjusted))
        return found

    def instruments(self) -> dict[int, list[int]]:
        """Return the instruments that the graph shows, each with what must be held fixed for it to be one."""
        return self.rule().instruments(self.x, self.y)

    def _branches(self, assumed: tuple[Arc, ...], optional: set[int]) -> Iterator[Branch]:
        rule = self.rule(assumed)
        undirected = [] if self.model.is_pag else rule.open_neighbours(self.x)
        try:
            branch = self._branch(assumed, optional)
            # In a found graph, any cause of the treatment may be a confounder, so every open edge of it matters.
            undirected = [node for node in undirected if self.model.found is not None and node not in self.exclude]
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
            (parent, arc[0]) not in self.marks and self.passes(parent, self.x, arc[0]) for parent in parents
        )

    def _branch(self, assumed: tuple[Arc, ...], optional: set[int] | None) -> Branch:
        if self.model.is_selected:
            raise NoAdjustmentError(
                "an undirected edge in a MAG means that the rows were selected, which no adjustment allows for. If "
                "only its direction is unknown, write a pdag"
            )
        rule, (x, y) = self.rule(assumed), (self.x, self.y)
        try:
            find = partial(rule.find, x, y, self.include, self.exclude | self.later)
            confounders = set(find())
            found = set(confounders if optional is None else find(optional))
        except NoAdjustmentError as error:
            raise self._explained(assumed, error) from None
        spare: set[int] = set()
        if self.model.found is not None:
            causes = set(rule.arcs.pred[x])
            near, spare = self._suspects(rule)
            near -= (optional or set()) - causes
            wanted = (near | spare) - found - self.exclude - self.later
            found, spare = rule.widened(x, y, found, wanted), spare - near - found
            confounders |= causes
        adjusted = sorted(found, key=lambda node: (self.places[node][1], self.model.names.index(self.places[node][0])))
        may_be_reversed = x in rule.may_cause(y) and y not in self.later
        return Branch(
            tuple(adjusted), confounders & found, spare & found, assumed, rule.mediators(x, y), may_be_reversed
        )

    def _suspects(self, rule: Adjustment) -> tuple[set[int], set[int]]:
        """Return the neighbours of both ends that the treatment cannot cause, and all that is known to precede it."""
        x, y, treatment = self.x, self.y, self.places[self.x][0]
        # The graph may lack the path from x to y, so what y may cause is not safe either.
        after = (rule.may_cause(x) | rule.may_cause(y)) - self.earlier - nx.ancestors(rule.arcs, x) | {x, y}
        exogenous = {node for (name, _), node in self.node.items() if name in self.model.exogenous}
        instruments = {self.node[a, 0] for a, b in self.model.instruments if b == treatment}
        barred = after | instruments | self.unmeasured
        return {b for a, b in self.marks if a in (x, y)} - barred, (self.earlier | exogenous) - barred - self.remote

    def _explained(self, assumed: tuple[Arc, ...], error: NoAdjustmentError) -> NoAdjustmentError:
        """Return an error that names the barred nodes that would give a valid set, or `error` if there are none."""
        if self.marked:
            with suppress(NoAdjustmentError):
                self.rule(assumed).find(self.x, self.y, self.include - self.marked, self.exclude | self.later)
                return NoAdjustmentError(
                    f"the graph marks {listing(map(self.label, sorted(self.marked)))} as adjusted, which no valid set "
                    "allows. Remove the mark, or overrule it with exclude="
                )
        barred = [
            (self.exclude, "it needs {}, which is excluded"),
            (self.later, "it needs {}, which comes after the treatment"),
            (self.unmeasured, "a path through a hidden cause stays open: {} is unmeasured"),
        ]
        for count, (nodes, reason) in enumerate(barred, 1):
            rest = set[int]().union(*(each for each, _ in barred[count:]))
            try:
                needed = self.rule(assumed, measured=True).find(self.x, self.y, self.include, rest)
            except NoAdjustmentError:
                continue
            return NoAdjustmentError(reason.format(listing(map(self.label, sorted(nodes.intersection(needed))))))
        return error

    def _chance(self, branch: Branch) -> float:
        return math.prod(self.model.chances.get((self.places[a][0], self.places[b][0]), 0.5) for a, b in branch.assumed)
