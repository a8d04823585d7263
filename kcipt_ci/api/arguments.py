"""What a user asks of a search."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kcipt_ci.oracle.engine import CACHE_BYTES, Path


@dataclass
class Arguments:
    """Those of `discover`, unchecked. `alpha` is not among them, since one study is searched at several levels."""

    table: Any
    algorithm: str = "pc"
    fdr: float | None = None
    target: Hashable | None = None
    max_lag: int | None = None
    max_depth: int | None = None
    tiers: Sequence[Any] | None = None
    required: Sequence[Any] | None = None
    forbidden: Sequence[Any] | None = None
    n_jobs: int = 1
    cache_path: Path | None = None
    categorical: Any = None
    groups: Mapping[Hashable, Any] | None = None
    context: Hashable | None = None
    interventions: Mapping[Hashable, Any] | None = None
    cluster: Hashable | None = None
    time: Hashable | None = None
    runs: Hashable | None = None
    same_time: bool | None = None
    lags: Sequence[int] | None = None
    trend: bool = False
    season: float | Sequence[float] | None = None
    mask: Any = None
    bootstrap: int = 0
    progress: bool | None = None
    cache_bytes: int = CACHE_BYTES
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """An iterator could be read only once, and the provenance reads each argument again."""
        for name, value in vars(self).items():
            if isinstance(value, Iterator):
                setattr(self, name, list(value))

    @property
    def lagged(self) -> bool:
        return self.max_lag is not None or self.lags is not None
