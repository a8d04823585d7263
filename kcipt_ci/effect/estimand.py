"""What an effect measures: which values of the treatment it compares, in which rows, and on which scale."""

from collections.abc import Hashable
from numbers import Real
from typing import Any, get_args

import numpy as np
import pandas as pd

from kcipt_ci._utils.options import check_choice
from kcipt_ci._utils.types import Array
from kcipt_ci._utils.validation import as_list, listing
from kcipt_ci.data.matching import matcher
from kcipt_ci.effect.estimator import Among
from kcipt_ci.effect.interval import Scale
from kcipt_ci.effect.observations import Observations
from kcipt_ci.effect.window import Place
from kcipt_ci.exceptions import InputError

MOST_GROUPS = 30  # of a treatment, and of `by`, since each level needs models of its own
POPULATIONS = {
    "all": "",
    "treated": " among the treated",
    "untreated": " among the untreated",
    "overlap": " in the overlap",
}


class Estimand:
    """The checked arguments of `effect`, with the columns that they name.

    Attributes
    ----------
    levels
        The name of each value of a treatment that is a category, or has two values. It is empty for any other.
    pairs
        The two values of the treatment in each comparison, by its label. None stands for one unit more.
    step
        What the effect is divided by: for a number with two values their distance, and otherwise 1.
    groups
        The rows of each level of `by`. Without it there is one group, under None.
    weights
        One for each row.
    is_by_context
        Whether `by` is the context of a time series, which is no node.
    longest
        The longest of the lags that are asked for together.
    """

    def __init__(
        self,
        data: Observations,
        ends: tuple[Place, Place],
        by: Place | None,
        weights: Array | None,
        reference: Any,
        at: Any,
        among: Among | None,
        scale: Scale,
        longest: int = 0,
    ) -> None:
        check_choice("among", "all" if among is None else among, get_args(Among))
        check_choice("scale", scale, get_args(Scale))
        self.ends, self.by, self.scale, self.null, self.longest = ends, by, scale, float(scale == "ratio"), longest
        self.is_by_context = by is not None and by[0] not in data.nodes.names
        self.treatment, self.levels = _read(data, ends[0], "treatment")
        # A series mostly goes on as it was, so only the steps at which it could have been otherwise tell its effect.
        self.among: Among = among or ("overlap" if data.timeline and (self.levels or at is None) else "all")
        self.weights = np.ones(len(self.treatment)) if weights is None else weights
        self.pairs: dict[Any, tuple[float, float] | None] = {"": None}
        self.step = 1.0
        cause = self._compare_levels(reference, at) if self.levels else self._compare_doses(reference, at)
        self._names_levels = len(self.pairs) > 1 or np.ndim(at) > 0
        self.measure = self._read_outcome(data)
        self.groups = {None: np.ones(len(self.treatment), bool)} if by is None else _groups(data, by)
        self.title = (
            f"Effect of {cause} on {self.measure}"
            + f" at lag {ends[0][1]}" * bool(data.timeline)
            + POPULATIONS[among or "all"]
            + ", as a ratio" * (scale == "ratio")
            + ", weighted" * (weights is not None)
            + ("" if by is None else f", by {by[0]}")
        )

    @property
    def index(self) -> pd.Index | None:
        """The labels of the estimates, by group and then by level, or None if there is a single number."""
        parts = {"group": list(self.groups)} if self.by else {}
        parts |= {"level": list(self.pairs)} if self._names_levels else {}
        if len(parts) == 1:
            return pd.Index(*parts.values(), name=next(iter(parts)))
        return pd.MultiIndex.from_product(list(parts.values()), names=list(parts)) if parts else None

    def _compare_levels(self, reference: Any, at: Any) -> str:
        name, codes = self.ends[0][0], {level: code for code, level in self.levels.items()}
        if len(codes) > MOST_GROUPS:
            raise ValueError(
                f"treatment: {name!r} has {len(codes)} levels, and the limit is {MOST_GROUPS}. Merge the rare ones."
            )

        def named(value: Any, argument: str) -> str:
            if (level := matcher(codes)(value)) is None:
                raise ValueError(f"{argument}: the treatment has no level {value!r}. Its levels are {listing(codes)}.")
            return level

        base = next(iter(codes)) if reference is None else named(reference, "reference")
        chosen = (
            [level for level in codes if level != base] if at is None else [named(each, "at") for each in as_list(at)]
        )
        return self._compare({level: codes[level] for level in chosen or codes}, codes[base], base, at)

    def _compare_doses(self, reference: Any, at: Any) -> str:
        name, values = self.ends[0][0], np.unique(self.treatment[~np.isnan(self.treatment)]).tolist()
        self.levels = {value: text(value) for value in values} if len(values) == 2 else {}
        if self.levels and not (at is None and reference is None):
            return self._compare_levels(reference, at)
        if self.levels:
            self.pairs, self.step = {"": (values[1], values[0])}, values[1] - values[0]
        elif self.among in ("treated", "untreated") or (self.among == "overlap" and at is not None):
            raise InputError(
                f"among={self.among!r} needs a treatment with levels, and {name!r} is a number. Drop it, or make a "
                "yes/no column of who was treated.",
                "among",
            )
        if at is None:
            if reference is not None:
                raise InputError(
                    f"reference needs doses or levels to compare with it, and {name!r} is a number. Pass the doses as "
                    "at=, or search with that column in categorical=.",
                    "at",
                    "categorical",
                )
            return f"one unit more of {name}"
        usual = np.nanquantile(self.treatment, 0.5, method="lower") if values else 0.0
        base = float(usual) if reference is None else _dose(reference, "reference")
        return self._compare({dose: dose for dose in (_dose(each, "at") for each in as_list(at))}, base, text(base), at)

    def _compare(self, values: dict[Any, float], base: float, base_label: str, at: Any) -> str:
        """Set the pairs, and return the words for them."""
        if at is not None and not (values and base not in values.values() and len(as_list(at))):
            raise ValueError(
                f"at must list values of the treatment other than the reference, {base_label}; got {at!r}."
            )
        self.pairs = {label: (value, base) for label, value in values.items()}
        named = f" = {text(*values)}" if len(values) == 1 and not np.ndim(at) else ""
        return f"{self.ends[0][0]}{named}, against {base_label},"

    def _read_outcome(self, data: Observations) -> str:
        name = self.ends[1][0]
        self.outcome, levels = _read(data, self.ends[1], "outcome")
        if len(levels) > 2:
            raise ValueError(
                f"outcome: {name!r} has {len(levels)} levels, so it has no mean. Make it a number, or a yes/no column "
                "for the level of interest."
            )
        if levels:
            *_, (code, level) = levels.items()
            self.outcome = (self.outcome == code) + 0 * self.outcome
            return f"the risk of {name} = {level}"
        if self.scale == "ratio" and (self.outcome < 0).any():
            raise InputError(
                f"A ratio needs an outcome that is never negative, and {name!r} is"
                f"{', or is once its trend, season or level is removed' * bool(data.timeline)}. Take the difference.",
                "scale",
            )
        return str(name)


def text(label: Any) -> str:
    """Return the label of a level, a dose or a group as text."""
    if isinstance(label, tuple):
        return ", ".join(map(text, label))
    return f"{label:.15g}" if isinstance(label, float) else str(label)


def _read(data: Observations, place: Place, argument: str) -> tuple[Array, dict[Any, str]]:
    """Return the values, and for a category the name of each code, the lowest first."""
    column, *others = data.columns(place[0])
    if others:
        raise ValueError(
            f"{argument}: {place[0]!r} is a group of columns. Take the one of interest out of it, and search again."
        )
    # A series gets back the mean that went with its components, so that a dose and a ratio keep their meaning.
    means = [np.nan_to_num(pd.Series(each.values[column]).mean()) for each in (data.raw or data.table, data.table)]
    return data.values(place)[0] + (means[0] - means[1]), dict(data.levels.get(column, {}))


def _dose(value: Any, argument: str) -> float:
    number = pd.to_numeric(value, errors="coerce") if isinstance(value, Real | str) else np.nan
    if not np.isfinite(number):
        raise ValueError(f"{argument}: the treatment is a number, so a dose must be one too; got {value!r}.")
    return float(number)


def _groups(data: Observations, by: Place) -> dict[Hashable, Array]:
    if data.context is not None and by[0] not in data.nodes.names:
        values, names = pd.factorize(data.context)
        levels = dict(enumerate(names.tolist()))
    else:
        values, levels = _read(data, by, "by")
    labels = levels or {value: value for value in np.unique(values[~np.isnan(values)]).tolist()}
    if not 2 <= len(labels) <= MOST_GROUPS:
        raise ValueError(
            f"by: {by[0]!r} has {len(labels)} distinct values, and must have from 2 to {MOST_GROUPS}. Add a column "
            "that cuts it into bands, as pandas.qcut does, or name another."
        )
    return {label: values == code for code, label in labels.items()}
