"""What a result says of its search, beside its tables."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from kcipt_ci.search.algorithms import ALGORITHMS


class About(NamedTuple):
    """The description of a search. `names` are the variables, in the table's order.

    `provenance` is all that a methods section needs: the versions, the arguments and a hash of the table. With a
    `target`, the graph holds only that variable's edges.
    """

    algorithm: str
    names: tuple[Hashable, ...]
    max_lag: int
    rows: int
    lags: tuple[int, ...] = ()
    provenance: Mapping[str, Any] | None = None
    target: Hashable | None = None
    fdr: float | None = None

    @property
    def is_pag(self) -> bool:
        return ALGORITHMS[self.algorithm].gives_pag

    @property
    def weighs_directions(self) -> bool:
        return ALGORITHMS[self.algorithm].weighs_directions

    @property
    def withholds_marks(self) -> bool:
        return ALGORITHMS[self.algorithm].weighs_hidden_causes
