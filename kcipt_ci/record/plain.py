"""Values in a form that strict JSON can hold."""

import math
from collections.abc import Collection, Mapping, Set
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd


def plain(value: Any) -> Any:
    """Return a copy that strict JSON can hold. What has no such form is described in words."""
    if value is None or value is pd.NA:
        return None
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral) and not isinstance(value, np.timedelta64):
        return int(value)
    if isinstance(value, Real) and not isinstance(value, np.timedelta64):
        return None if math.isnan(value) else str(value) if math.isinf(value) else float(value)
    if isinstance(value, Set):
        return sorted(map(plain, value), key=str)
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, pd.DataFrame | np.ndarray):
        return plain(np.asarray(value).tolist())
    if isinstance(value, Collection) and not isinstance(value, bytes):
        return [plain(item) for item in value]
    if callable(value):
        return f"<callable {getattr(value, '__qualname__', type(value).__name__)}>"
    return str(value)
