"""What is known of a table that pools several conditions."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Experiments:
    """`context` is the node that tells the conditions apart.

    If the targets are known, each experiment has a contrast: a node that is 1 in its rows, 0 in the baseline's, and
    missing elsewhere. A contrast is tested, but is no part of the graph. `contrasts` maps each contrast to its targets:
    the nodes that the experiment may change directly.

    A knockout or a large shift takes its target away from the baseline's values, and then no test of the contrast can
    condition on that target. `matched` maps such a contrast and target to a second contrast. That one keeps only the
    rows of the experiment and of the baseline whose values of the target come closest to the other group's.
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
