"""What a user asks of a search. Each option is declared here once, and the test's own in `citest/options.py`."""

import copy
from collections.abc import Hashable, ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Annotated, Any

import numpy as np
import pandas as pd

from kcipt_ci._utils.options import Option, check_choice, check_each, declared, refuse_unknown, spellings
from kcipt_ci._utils.validation import as_list, check_boolean, check_integer, integer_from, listing
from kcipt_ci.citest.options import Options
from kcipt_ci.data.foreign import to_cells
from kcipt_ci.detect.outcomes import MENDED
from kcipt_ci.exceptions import InputError
from kcipt_ci.oracle.engine import Path
from kcipt_ci.search.algorithms import ALGORITHMS, Algorithm


def _check_share(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ValueError(f"{name} must be a number between 0 and 1, such as 0.05; got {value!r}.")


def _check_seconds(name: str, value: Any) -> None:
    if isinstance(value, bool) or not (isinstance(value, Real) and float(value) > 0):
        raise ValueError(f"{name} must be a positive number of seconds, such as 60; got {value!r}.")


def _check_lags(name: str, lags: Any) -> None:
    if np.ndim(lags) == 0 and not isinstance(lags, set | frozenset):
        raise InputError(
            f"{name} must be a list, such as [1, 2, 24]; got {lags!r}. For every lag up to one, use max_lag=.",
            "max_lag",
        )
    for lag in lags:
        check_integer(f"Each of {name}", lag, 0)
    if not any(lags):
        raise ValueError(f"{name} must hold a lag of at least 1; got {lags!r}.")


def _check_max_lag(name: str, value: Any) -> None:
    if not (isinstance(value, str) and value == "auto"):
        try:
            check_integer(name, value, 1)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{error} With 'auto', the data choose it.") from None


def steps(word: str) -> int | str:
    """Read the flag for `max_lag`."""
    return word if word == "auto" else int(word)


def _check_periods(name: str, periods: Any) -> None:
    for period in as_list(None if periods is False else periods):
        if isinstance(period, bool) or not isinstance(period, Real) or not 2 <= float(period) < np.inf:
            raise ValueError(f"{name} must be a period of at least 2 steps, or a list of them; got {periods!r}.")


def _check_kinds(name: str, kinds: Any) -> None:
    for kind in as_list(kinds):
        check_choice(name, kind, MENDED, ", or a list of them")


def _check_jobs(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or value == 0:
        raise ValueError(f"{name} must be a positive integer, or -1 for all cores; got {value!r}.")


def _series(*declaration: Any, **more: Any) -> Option:
    return replace(Option(*declaration, **more), only_for="series")


def _links(help: str, flag: str) -> Option:
    return Option(f"{help}; repeat for each", ("SOURCE", "TARGET", "[LAG]"), form="links", flag=flag)


@dataclass(frozen=True)
class Spec:
    """The validated options of `discover` and `check`, which document them. `study.prepare` checks column names."""

    algorithm: Annotated[str | None, Option("how to search (default: hybrid)", choices=ALGORITHMS)] = None
    alpha: Annotated[
        float, Option("the level of each test; for check, of all together", "LEVEL", float, check=_check_share)
    ] = 0.05
    fdr: Annotated[
        float | None, Option("the share of false edges to allow, such as 0.05", "SHARE", float, check=_check_share)
    ] = None
    target: Annotated[Hashable | None, Option("find only this variable's edges", "NAME")] = None
    max_depth: Annotated[int | None, Option("the largest conditioning set", "N", int, check=integer_from(0))] = None
    time_limit: Annotated[
        float | None, Option("stop after so long, with the graph so far", "SECONDS", float, check=_check_seconds)
    ] = None
    tiers: Annotated[
        Sequence[Any] | None, Option("one tier; repeat, earliest first", "NAME", form="lists", flag="tier")
    ] = None
    exogenous: Annotated[Any, Option("variables that nothing causes", "NAME", form="list")] = None
    required: Annotated[Sequence[Any] | None, _links("an edge to keep", "require")] = None
    forbidden: Annotated[Sequence[Any] | None, _links("an arrow to rule out", "forbid")] = None
    # The command line declares this flag with the options for reading a file, since it changes how a file is read too.
    categorical: Annotated[Any, Option()] = None
    groups: Annotated[
        Mapping[Hashable, Any] | None,
        Option("a node's name, then its columns; repeat for each", ("NAME", "COLUMN"), form="mapping", flag="group"),
    ] = None
    context: Annotated[
        Hashable | None,
        Option(
            "the column of conditions; or of the time (cdnod), or of units (lags)",
            "NAME",
            off="leave the runs their levels",
        ),
    ] = None
    interventions: Annotated[
        Mapping[Hashable, Any] | None,
        Option(
            "a level of the context, then the columns that its experiment acted on; repeat for each",
            ("LEVEL", "TARGET"),
            form="mapping",
            flag="intervention",
        ),
    ] = None
    cluster: Annotated[
        Hashable | None, Option("the column of clusters: rows are independent only between them", "NAME")
    ] = None
    as_is: Annotated[
        Any,
        Option(
            "findings to neither correct nor refuse, such as 'repeated rows'", "KIND", form="list", check=_check_kinds
        ),
    ] = None
    bootstrap: Annotated[int, Option("subsamples for edge frequencies", "N", int, check=integer_from(0))] = 0

    max_lag: Annotated[
        int | str | None,
        _series("rows are in time order; look L steps back, or auto", "L", steps, check=_check_max_lag),
    ] = None
    lags: Annotated[
        Sequence[int] | None, _series("look only these steps back", "L", int, "list", check=_check_lags)
    ] = None
    time: Annotated[Hashable | None, _series("the column of timestamps", "NAME")] = None
    runs: Annotated[Hashable | None, _series("the column that tells runs or subjects apart", "NAME")] = None
    same_time: Annotated[bool | None, _series("look for links at lag 0 (default: yes)", parse=bool)] = None
    trend: Annotated[
        bool | None, _series("allow each series a smooth trend (default: if found)", parse=bool, check=check_boolean)
    ] = None
    season: Annotated[
        float | Sequence[float] | None,
        _series(
            "allow cycles of so many steps (default: those found)",
            "PERIOD",
            float,
            "list",
            check=_check_periods,
            off="remove no season",
        ),
    ] = None
    filled: Annotated[
        Any,
        _series(
            "columns with interpolated or repeated cells to leave out (default: those found)",
            "NAME",
            form="list",
            off="take every cell as measured",
        ),
    ] = None
    mask: Annotated[Any, _series("a column that is 1 or true in the rows that may be targets", "NAME")] = None

    n_jobs: Annotated[
        int, Option("worker processes, or -1 for all cores", "N", int, check=_check_jobs, recorded=False)
    ] = 1
    progress: Annotated[bool | None, Option(recorded=False)] = None
    cache_path: Annotated[
        Path | None, Option("save results as they come, and reuse them in later runs", "FILE", recorded=False)
    ] = None
    cache_bytes: Annotated[int | None, Option(recorded=False)] = None

    test: Options = field(default_factory=Options)
    is_fixed: bool = False  # whether the graph is given, so that no older lags are sought
    sought_only: tuple[str, ...] | None = None  # what an earlier search sought, if this reads a table as that did

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any], test_keywords: Mapping[str, Any]) -> "Spec":
        """Build a spec from a function's named `keywords`, and from its `**options`, which must belong to the test."""
        own = (option for option in declared(cls).values() if option.name in keywords)
        refuse_unknown(test_keywords, spellings([*own, *declared(Options).values()]))
        lagged = any(keywords.get(name) is not None for name in ("max_lag", "lags"))
        test = Options.from_keywords(**{"serial": lagged and test_keywords.get("method") != "split", **test_keywords})
        return cls(**{name: _copied(to_cells(value)) for name, value in keywords.items()}, test=test)

    def __post_init__(self) -> None:
        check_each(self)
        for name, option in declared(self).items():
            if option.is_given(getattr(self, name)):
                if option.only_for == "series" and not (
                    self.lagged or (name != "same_time" and getattr(self, name) is False)
                ):
                    raise InputError(f"{name} belongs to a time series. Pass max_lag too, or drop it.", "max_lag")
                if name in self.search.refuses:
                    # If the chosen algorithm allows hidden causes, suggest only algorithms that allow them too.
                    alike = (key for key, each in ALGORITHMS.items() if each.gives_pag >= self.search.gives_pag)
                    others = [key for key in alike if name not in ALGORITHMS[key].refuses]
                    advice = f"one of {listing(others)}" if len(others) > 1 else f"algorithm={others[0]!r}"
                    raise InputError(
                        f"algorithm={self.algorithm_name!r} takes no {name}. Drop it, or use {advice}.", "algorithm"
                    )
        if self.interventions is not None and self.context_column is None:
            raise InputError(
                "interventions needs context=, the column that says which condition each row is from.", "context"
            )
        if self.interventions is not None and self.lagged:
            raise ValueError("interventions works on a table without lags. Drop one of the two.")
        if self.cluster is not None and self.lagged:
            raise InputError(
                "cluster belongs to a table without lags. For series, name the units with runs= and context=.",
                "runs",
                "context",
            )
        if self.lags is not None and self.max_lag not in (None, last := max(self.lags)):
            raise InputError(
                f"lags ends at {last}, but max_lag is {self.max_lag}. Pass only one of the two.", "max_lag"
            )
        if self._lists_lag_0 and self.same_time is False:
            raise InputError("lags holds 0, but same_time is False. Drop one of the two.", "same_time")
        self.check_level(self.alpha)

    def check_level(self, level: float, occasion: str = "") -> None:
        """Refuse a level at which the test could never reject."""
        test = self.test
        if test.method == "split" and test.null == "resampled" and level < 1 / (test.M + 1):
            raise InputError(
                f"{occasion}With M={test.M} the smallest possible p-value is {1 / (test.M + 1):.2g}, above "
                f"alpha={level:g}, so no test could reject. Raise M, use null='gamma', or use the default, "
                "method='adjusted'.",
                "M",
                "alpha",
                "null",
                "method",
            )

    @property
    def search(self) -> Algorithm:
        return ALGORITHMS[self.algorithm_name]

    @property
    def algorithm_name(self) -> str:
        return self.algorithm or "hybrid"

    @property
    def lagged(self) -> bool:
        return self.max_lag is not None or self.lags is not None

    @property
    def seeks_same_time_links(self) -> bool | None:
        """None stands for seeking them if the data show any."""
        return self._lists_lag_0 or (self.lagged and (None if self.same_time is None else bool(self.same_time)))

    @property
    def listed_lags(self) -> Sequence[int]:
        """The lags to report, from 1 up. There are none if the data are to choose them."""
        if self.lags is not None:
            return sorted(set(map(int, self.lags)) - {0})
        return () if self.max_lag is None or isinstance(self.max_lag, str) else range(1, self.max_lag + 1)

    @property
    def context_column(self) -> Hashable | None:
        return None if self.context is False else self.context

    @property
    def taken_as_is(self) -> tuple[str, ...]:
        return tuple(kind for kind in MENDED if kind in as_list(self.as_is))

    @property
    def sought(self) -> tuple[str, ...]:
        """The options of a time series that are left for the data to settle, or to add to."""
        is_open = {"context": self.context is not False, "season": self.season is None}
        is_open |= {"trend": self.trend is None or bool(self.trend), "filled": self.filled is None}
        return tuple(name for name in is_open if is_open[name]) if self.sought_only is None else self.sought_only

    @property
    def _lists_lag_0(self) -> bool:
        return 0 in as_list(self.lags)


def _copied(value: Any) -> Any:
    """Copy containers, and turn iterators into lists.

    A result keeps its spec, so the spec must hold nothing that the user can change later or that can be read only once.
    """
    if isinstance(value, Mapping):
        return {key: _copied(item) for key, item in value.items()}
    if isinstance(value, list | Iterator | KeysView | ValuesView | ItemsView):
        return list(map(_copied, value))
    if isinstance(value, tuple):
        return tuple(map(_copied, value))
    return copy.copy(value) if isinstance(value, set | np.ndarray | pd.Series) else value
