"""`to_matrix` and `to_dag`."""

import pytest

from kcipt_ci import KCIPTWarning, discover
from tests.helpers import perfect


def test_the_table_s_order_is_kept(fork):
    found = discover(fork[list("dbca")])
    matrix = found.to_matrix()
    assert list(matrix) == list(matrix.index) == list(found.graph) == list(found.to_dag()) == list("dbca")
    assert matrix.to_numpy().tolist() == [[0, 0, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0], [0, 0, 1, 0]]


def test_to_dag_names_the_directions_it_picks():
    with pytest.warns(KCIPTWarning, match="'b' → 'a'.*Effects") as caught:
        dag = perfect("ab bc").to_dag()
    assert len(dag.edges) == 2 and all(f"{a!r} → {b!r}" in str(caught[0].message) for a, b in dag.edges)
