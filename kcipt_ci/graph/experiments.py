"""What is known of a table that pools several conditions."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Experiments:
    """`context` is the node that tells the conditions apart.

    If the targets are known, each experiment has a contrast: a node that is 1 in its rows, 0 in the baseline's, and
    missing elsewhere. It is tested, but is no part of the graph. `contrasts` maps it to the nodes that it may move
    directly.

    A knockout or a large shift takes its target away from the baseline's values, and then no test of the contrast can
    hold that target fixed. `matched` maps such a contrast and target to a second contrast, which keeps only the rows
    whose values of the target come closest to those on the other side.
    """

    context: int
    contrasts: Mapping[int, frozenset[int]] = field(default_factory=dict)
    matched: Mapping[tuple[int, int], int] = field(default_factory=dict)

    @property
    def nodes(self) -> set[int]:
        return {self.context, *self.contrasts, *self.matched.values()}

    @property
    def targets(self) -> set[int]:
        return set().union(*self.contrasts.values())
