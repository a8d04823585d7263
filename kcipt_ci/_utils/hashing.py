"""Keys that identify content."""

import hashlib

import numpy as np

from kcipt_ci._utils.types import Array


def digest(*parts: Array | bytes) -> bytes:
    state = hashlib.sha256()
    for part in parts:
        state.update(part if isinstance(part, bytes) else np.ascontiguousarray(part).data)
    return state.digest()[:16]
