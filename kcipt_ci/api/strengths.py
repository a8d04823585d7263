"""The strength of links between nodes, on the table that the tests saw."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from kcipt_ci.citest.strength import Strength
from kcipt_ci.graph.nodes import Nodes
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.measurer import Measured, Spread, strengths
from kcipt_ci.oracle.protocol import Query
from kcipt_ci.search.log import Test


def of(
    engine: Engine, nodes: Nodes, signs: Mapping[int, int], tests: Iterable[Test], spread: Spread | None = None
) -> dict[Test, Measured]:
    """Return each link's strength given its set, and the rows that are complete for that.

    `signs` order the codes of two-level columns, which then count as numbers. `spread` may share out the work.
    """

    def columns(*members: int) -> tuple[int, ...]:
        return tuple(nodes.columns(*members))

    categorical = tuple(kind and j not in signs for j, kind in enumerate(engine.table.categorical))
    asked = {((a, b), z): Query(columns(a), columns(b), columns(*z) + nodes.nuisance) for (a, b), z in tests}
    found = strengths(engine, replace(engine.table, categorical=categorical), set(asked.values()), spread)
    return {
        test: (Strength(size, sign * math.prod(signs.get(j, 1) for j in query.x + query.y)), rows)
        for test, query in asked.items()
        for (size, sign), rows in [found[query]]
    }
