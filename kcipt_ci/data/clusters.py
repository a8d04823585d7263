"""Turn a user's cluster labels into codes."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import position
from kcipt_ci.data.encoding import as_frame
from kcipt_ci.data.foreign import to_frame, to_pandas
from kcipt_ci.data.table import LEAST_CLUSTERS
from kcipt_ci.exceptions import InputError

_ATTACHED = "(cluster)"


def split_off(frame: pd.DataFrame, cluster: Hashable | None) -> tuple[pd.DataFrame, Array | None]:
    """Return the frame without the column `cluster`, and a code for each row's cluster.

    If `cluster` is None, the frame is returned as it is, with None for the codes.
    """
    if cluster is None:
        return frame, None
    if not isinstance(to_pandas(cluster), Hashable):
        raise TypeError(
            f"cluster must name one column of the table; got a {type(cluster).__name__}. "
            "Add the labels to the table as a column, and pass its name."
        )
    j = position(tuple(frame.columns), cluster, "cluster")
    others = [k for k in range(frame.shape[1]) if k != j]
    return frame.iloc[:, others], codes(frame.iloc[:, j], f"cluster: column {frame.columns[j]!r}")


def codes(labels: Any, label: str = "cluster") -> Array:
    """Number the clusters in order of appearance, so that their names play no part."""
    labels = to_pandas(labels)
    if np.ndim(labels) == 2 and np.shape(labels)[1] == 1:
        labels = to_frame(labels).iloc[:, 0]
    if np.ndim(labels) != 1:
        raise ValueError(f"{label} must hold one label for each row; got {np.ndim(labels)} dimensions.")
    labels = to_frame(pd.Series(labels)).iloc[:, 0]
    found, names = pd.factorize(labels)
    if (missing := found < 0).any():
        raise ValueError(
            f"{label} has {missing.sum()} missing labels, first in row {labels.index[missing.argmax()]}. "
            "Say which cluster each row belongs to, or drop those rows."
        )
    if len(names) < LEAST_CLUSTERS:
        raise InputError(
            f"{label} has too few clusters: {len(names)}, and a test needs at least {LEAST_CLUSTERS}. "
            "Drop cluster=, and condition on the labels as a categorical variable instead.",
            "cluster",
        )
    return np.asarray(found, np.int64)


def attach(data: Any, cluster: Any) -> tuple[Any, Hashable | None]:
    """Append the array of labels `cluster` to the table as a column, and return the table and that column's name.

    If `cluster` is already a column's name, or is None, both arguments are returned as they are.
    """
    if isinstance(cluster := to_pandas(cluster), Hashable):
        return data, cluster
    frame, found = as_frame(data).copy(deep=False), codes(cluster)
    if len(found) != len(frame):
        raise ValueError(f"cluster must have a label for each of the {len(frame)} rows; got {len(found)}.")
    frame[_ATTACHED] = found
    return frame, _ATTACHED
