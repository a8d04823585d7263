import numpy as np
import pytest

from kcipt_ci.regression import products


@pytest.mark.parametrize("count", range(1, 10))
def test_products_with_chosen_rows_match_numpy(rng, count):
    """The loops take four rows at a time, so every remainder is tried."""
    array, targets = rng.standard_normal((12, 101), np.float32), rng.standard_normal((3, 101), np.float32)
    rows, coefficients = rng.permutation(12)[:count].astype(np.int64), rng.normal(size=(3, count))
    coefficients[1, : count // 2] = 0
    np.testing.assert_allclose(products.inner(array, rows, targets), targets @ array[rows].T, atol=1e-4)
    np.testing.assert_allclose(products.combination(array, rows, coefficients), coefficients @ array[rows], atol=1e-4)
