"""A covariance or correlation matrix is no table of observations."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import hankel

from kcipt_ci import Oracle, discover
from kcipt_ci.cli import main
from kcipt_ci.data.encoding import as_table

MESSAGE = "covariance or correlation matrix"


@pytest.fixture(params=[4, 12])
def table(rng, request):
    size = request.param
    return pd.DataFrame(rng.normal(size=(100, size)).cumsum(1) * 10.0 ** rng.integers(-3, 4, size)).add_prefix("v")


def test_in_python(table):
    matrix = table.corr().round(2)
    lower = matrix.where(np.tri(len(matrix), dtype=bool))
    numbered = matrix.reset_index(drop=True).reset_index()
    for data in (table.cov(), table.cov().to_numpy(), matrix.reset_index(), numbered, lower, table.assign(k=1).corr()):
        for options in ({}, {"max_lag": 1}):
            with pytest.raises(ValueError, match=MESSAGE):
                discover(data, **options)
    with pytest.raises(ValueError, match=MESSAGE):
        discover(matrix, algorithm="cdnod")
    with pytest.raises(ValueError, match=MESSAGE):
        Oracle(matrix)


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize(("suffix", "writer"), [("csv", "to_csv"), ("xlsx", "to_excel"), ("parquet", "to_parquet")])
def test_in_a_file(table, tmp_path, capsys, suffix, writer, index):
    getattr(table.cov(), writer)(path := str(tmp_path / f"m.{suffix}"), index=index)
    for command in (["discover", path], ["test", path, "v0", "v1"]):
        assert main(command) == 2 and MESSAGE in capsys.readouterr().err


def test_square_tables_of_observations_pass(rng):
    series = rng.uniform(1, 9, 23)
    for data in (rng.uniform(size=(12, 12)), hankel(series[:12], series[11:]), np.ones((12, 12))):
        assert as_table(data).values.shape == (12, 12)
