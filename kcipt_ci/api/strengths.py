"""The strength of a link between nodes, on the table that the tests saw."""

from collections.abc import Iterable, Mapping

import numpy as np

from kcipt_ci.citest.strength import Strength, measure
from kcipt_ci.graph.nodes import Nodes, Pair
from kcipt_ci.oracle.engine import Engine


def of(
    engine: Engine, nodes: Nodes, signs: Mapping[int, int], link: Pair, given: Iterable[int]
) -> tuple[Strength, int]:
    """Return the strength, and the rows that are complete for it. `signs` order the codes of two-level columns."""
    table = engine.table
    parts = nodes.columns(link[0]), nodes.columns(link[1]), [*nodes.columns(*given), *nodes.nuisance]
    x, y, z = (table.values[part] * np.array([signs.get(j, 1) for j in part])[:, None] for part in parts)
    categorical = [table.categorical[j] and j not in signs for part in parts for j in part]
    rows = int(np.count_nonzero(~np.isnan(np.vstack([x, y, z])).any(0)))
    return measure(x, y, z, categorical, engine.options.rng, engine.work), rows
