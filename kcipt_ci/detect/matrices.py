"""Recognise a covariance or correlation matrix, whose rows are no observations."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.types import Array

_LEAST_SIZE = 3  # smaller tables are symmetric by chance too often
_ROUNDING = 0.01  # how far a printed correlation may be from its mirror image, or above 1


def find(frame: pd.DataFrame, label: str = "The table") -> Iterator[Finding]:
    """Find whether the numeric columns form a covariance or correlation matrix.

    One extra numeric column, the first or the last, is allowed for, since it may label the rows.
    """
    size = len(frame)
    if not _LEAST_SIZE <= size <= frame.shape[1]:
        return
    numbers = frame.infer_objects().select_dtypes("number", exclude=["timedelta", "complex"])
    if numbers.shape[1] - size in (0, 1):
        values = numbers.to_numpy(float, na_value=np.nan)
        if _is_covariance(values[:, :size]) or _is_covariance(values[:, -size:]):
            yield Finding(
                "covariance matrix",
                f"{label} looks like a covariance or correlation matrix, since its numbers are square and symmetric. "
                "A kernel test needs the observations themselves. Pass those, one to a row.",
            )


def _is_covariance(square: Array) -> bool:
    """One triangle may be empty. A constant variable has a variance of 0, and no correlations."""
    varying = square.diagonal() > 0
    if np.isinf(square).any() or (square.diagonal() < 0).any() or varying.sum() < max(_LEAST_SIZE, len(square) / 2):
        return False
    spreads = np.sqrt(square.diagonal()[varying])
    scaled = square[np.ix_(varying, varying)] / spreads / spreads[:, None]
    scaled = np.where(np.isnan(scaled), scaled.T, scaled)
    symmetric = np.allclose(scaled, scaled.T, rtol=0, atol=_ROUNDING, equal_nan=True)
    return bool(symmetric and np.nanmax(np.abs(scaled)) <= 1 + _ROUNDING and np.nanmin(scaled) < 1 - _ROUNDING)
