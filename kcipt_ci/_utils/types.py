"""Types that every layer shares."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from numpy.typing import NDArray

Array = NDArray[Any]
Pairwise = Callable[[Array, Array], Array]
T = TypeVar("T")


class Memo(Protocol):
    """Return what `build` returns, reusing it if this kind and key were seen before."""

    def __call__(self, kind: str, key: Hashable, build: Callable[[], T]) -> T: ...
