"""All that a search knows of a test: a batch of queries in, results out."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from kcipt_ci.citest.result import Result
from kcipt_ci.exceptions import InputError

MOST_IN_A_TEST = 100  # columns in each of X, Y and Z


class Query(NamedTuple):
    """X ⟂ Y | Z by column positions. `from_columns` sorts them, so that equivalent queries are equal."""

    x: tuple[int, ...]
    y: tuple[int, ...]
    z: tuple[int, ...]

    @classmethod
    def from_columns(cls, x: Iterable[int], y: Iterable[int], z: Iterable[int]) -> "Query":
        first, second, given = tuple(sorted(set(x))), tuple(sorted(set(y))), tuple(sorted(set(z)))
        if (width := max(len(first), len(second), len(given))) > MOST_IN_A_TEST:
            name = "X" if width == len(first) else "Y" if width == len(second) else "The conditioning set"
            raise InputError(
                f"{name} has {width} columns, and the limit is {MOST_IN_A_TEST}. "
                "Use fewer (max_depth bounds a search's sets), or their leading principal components.",
                "max_depth",
            )
        return cls(min(first, second), max(first, second), given)


class Tester(Protocol):
    def answer(self, queries: Iterable[Query]) -> Iterator[tuple[Query, Result]]:
        """Yield each query with its result, in any order."""
