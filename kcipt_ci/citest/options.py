"""The options of a test, each declared once."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Annotated, Any

import numpy as np

from kcipt_ci._utils.options import Option, check_choice, check_each, declared, refuse_unknown, spellings
from kcipt_ci._utils.types import Pairwise
from kcipt_ci._utils.validation import check_boolean, integer_from
from kcipt_ci.exceptions import InputError

# Saved p-values are keyed on this. Raise it with any change that alters a p-value.
ALGORITHM_VERSION = 12

DISTANCES = ("rkhs", "regression", "joint_regression", "random")
KERNELS = ("auto", "gaussian", "linear", "polynomial")


def _named_or_callable(help: str, choices: Collection[str]) -> Option:
    def check(name: str, value: Any) -> None:
        if not callable(value):
            check_choice(name, value, choices, " or a callable")

    return Option(help, choices=choices, check=check)


def _check_width(name: str, width: Any) -> None:
    if not (isinstance(width, Real) and 0 < float(width) < np.inf):
        raise ValueError(f"{name} must be a positive number, or None for the default; got {width!r}.")


def _draws(help: str) -> Option:
    return Option(f"for split: {help}", "N", int, check=integer_from(1), only_for="split")


@dataclass(frozen=True)
class Options:
    """Documented on `kcipt_ci.kcipt`. The names and the order of the fields are part of a saved result's key."""

    method: Annotated[str, Option("split is the test as published", choices=("adjusted", "split"))] = "adjusted"
    distance: Annotated[str | Pairwise, _named_or_callable("what the permutations keep small", DISTANCES)] = "rkhs"
    kernel: Annotated[str | Pairwise, _named_or_callable("on X and Y", KERNELS)] = "auto"
    kernel_z: Annotated[str | Pairwise, _named_or_callable("on Z", KERNELS)] = "auto"
    width: Annotated[float | None, Option("of the Gaussian kernel on X and Y", "W", float, check=_check_width)] = None
    width_z: Annotated[float | None, Option("of the Gaussian kernel on Z", "W", float, check=_check_width)] = None
    degree: Annotated[int, Option("of the polynomial kernel", "N", int, check=integer_from(1))] = 2
    serial: Annotated[bool, Option("rows are consecutive in time", parse=bool, check=check_boolean)] = False
    shortcut: Annotated[bool, Option("always run the full test", parse=bool, check=check_boolean)] = True
    B: Annotated[int, _draws("the number of splits")] = 25
    b: Annotated[int, _draws("draws from each split's null")] = 10_000
    M: Annotated[int, _draws("draws from the statistic's null")] = 10_000
    null: Annotated[str, Option("for split", choices=("resampled", "gamma"), only_for="split")] = "resampled"
    rng: Annotated[int, Option("of all randomness", "N", int, flag="seed", check=integer_from(0))] = 0

    @classmethod
    def from_keywords(cls, beside: Collection[str] = (), /, **given: Any) -> "Options":
        """Build from a user's keywords, turning `rng` into a seed. A typo may also mean a name `beside` these."""
        refuse_unknown(given, {name: name for name in beside} | spellings(declared(cls).values()))
        rng = given.get("rng", 0)
        if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence | np.random.BitGenerator):
            given["rng"] = int(np.random.default_rng(rng).integers(2**63))
        return cls(**{name: v.item() if isinstance(v, np.generic) else v for name, v in given.items()})

    def __post_init__(self) -> None:
        check_each(self)
        for name, kernel in (("width", self.kernel), ("width_z", self.kernel_z)):
            if getattr(self, name) is not None and kernel not in ("auto", "gaussian"):
                raise ValueError(f"{name} belongs to the Gaussian kernel. Drop it, or drop the {kernel!r} kernel.")
        if self.method == "split" and self.serial:
            raise InputError("method='split' has no null for serial dependence. Use method='adjusted'.", "method")
        for name, option in declared(self).items():
            if option.only_for == "split" and self.method != "split" and option.is_given(getattr(self, name)):
                raise InputError(f"{name} is an option of method='split'. Drop it, or choose that method.", "method")

    @cached_property
    def has_default_kernels(self) -> bool:
        """A kernel or a distance of the user's choice is honoured, so the methods that need none stand back."""
        chosen = self.kernel, self.width, self.kernel_z, self.width_z, self.distance
        return chosen == ("auto", None, "auto", None, "rkhs")

    @cached_property
    def has_callable(self) -> bool:
        return any(map(callable, (self.distance, self.kernel, self.kernel_z)))
