"""A least-recently-used cache that is bounded in bytes and safe under threads."""

import os
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, cast

import numpy as np

from kcipt_ci._utils.types import T

_OVERHEAD = 600  # bytes of key, result and bookkeeping in an entry


class Cache:
    def __init__(self, max_bytes: int) -> None:
        self.max_bytes, self.nbytes = max_bytes, 0
        self.token = os.urandom(16)  # tells a worker which engines share this cache
        self.hits: Counter[str] = Counter()
        self.misses: Counter[str] = Counter()
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._building: dict[Hashable, threading.Lock] = {}
        self._lock = threading.RLock()

    def __call__(self, kind: str, key: Hashable, build: Callable[[], T]) -> T:
        """Return the entry, building it if need be. Threads that want the same entry wait for one build."""
        key = kind, key
        while True:
            with self._lock:
                if key in self._entries:
                    self.hits[kind] += 1
                    self._entries.move_to_end(key)
                    return cast(T, self._entries[key][0])
                builder = self._building.get(key)
                if builder is None:
                    self.misses[kind] += 1
                    turn = self._building[key] = threading.Lock()
                    turn.acquire()
                    break
            with builder:
                continue
        try:
            value = build()
            self._keep(key, value)
            return value
        finally:
            with self._lock:
                del self._building[key]
            turn.release()

    def _keep(self, key: Hashable, value: Any) -> None:
        size = _OVERHEAD + _array_bytes(value)
        with self._lock:
            if size <= self.max_bytes:
                self._entries[key] = value, size
                self.nbytes += size
            while self.nbytes > self.max_bytes:
                self.nbytes -= self._entries.popitem(last=False)[1][1]


def _array_bytes(value: Any) -> int:
    total, waiting = 0, [value]
    for part in waiting:
        if isinstance(part, np.ndarray):
            total += part.nbytes
        elif isinstance(part, tuple):
            waiting += part
        elif hasattr(part, "__dict__"):
            waiting += part.__dict__.values()
    return total
