"""One module per host library. Importing this package imports none of them."""

from collections.abc import Iterator
from contextlib import contextmanager

__all__: list[str] = []


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Add the install command to a failed import of an optional dependency."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f'This needs {extra} ({error}). In a clone of kcipt_ci, run: pip install ".[{extra}]"'
        ) from error
