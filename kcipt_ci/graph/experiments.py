"""What is known of a table that pools several conditions."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Experiments:
    """`context` is the node that tells the conditions apart.

    If the targets are known, each experiment has a contrast: a node that is 1 in its rows, 0 in the baseline's, and
    missing elsewhere. It is tested, but is no part of the graph. `contrasts` maps it to the nodes that it may move
    directly.
    """

    context: int
    contrasts: Mapping[int, frozenset[int]] = field(default_factory=dict)

    @property
    def nodes(self) -> set[int]:
        return {self.context, *self.contrasts}

    @property
    def targets(self) -> set[int]:
        return set().union(*self.contrasts.values())
