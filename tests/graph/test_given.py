"""Graphs that users give, in every form."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

from kcipt_ci import discover

TRUE = [("a", "c"), ("b", "c"), ("c", "d")]


def test_compare_takes_every_form(fork):
    found = discover(fork)
    frame = nx.to_pandas_adjacency(nx.DiGraph(TRUE), list(fork))
    array = frame.to_numpy()
    forms = [frame, frame[::-1], frame.reset_index(drop=True), array, array > 0, -0.7 * array, array.tolist()]
    for truth in [*forms, csr_array(array), pd.DataFrame(array), found, found.to_causal_learn()]:
        assert found.compare(truth) == (1, 1, 1, 0)
    assert found.compare(found.to_causal_learn().graph).shd == 0 and found.compare(array.T).shd == 3
    for truth, message in [(array[:3, :3], "3 nodes"), (array * np.nan, "missing"), (frame[:3], "same labels")]:
        with pytest.raises(ValueError, match=message):
            found.compare(truth)


def test_a_matrix_of_numbered_columns_is_no_list_of_edges(chain):
    found, matrix = discover(chain.to_numpy()), np.eye(3, k=1, dtype=int)
    for truth in (matrix, matrix.tolist(), [(0, 1), (1, 2)], np.array([[0, 1], [1, 2]]), [(0, 1, 0), (1, 2, 0)]):
        assert found.compare(truth) == (1, 1, 1, 2) and found.compare(truth).class_shd == 0


@pytest.mark.parametrize("options", [{}, {"algorithm": "fci"}, {"max_lag": 2}, {"max_lag": 1, "algorithm": "fci"}])
def test_a_result_equals_its_own_conversions(chain, options):
    found = discover(chain.assign(d=chain.a.shift(fill_value=0) + chain.c[::-1].to_numpy() / 4), **options)
    for truth in (found, found.graph, found.to_matrix(), found.to_causal_learn()):
        assert found.compare(truth) == (1, 1, 1, 0)
