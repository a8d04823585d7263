"""The options of a test, checked once."""

import difflib
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from kcipt_ci._utils.types import Pairwise
from kcipt_ci._utils.validation import check_integer

# Saved p-values are keyed on this. Raise it with any change that alters a p-value.
ALGORITHM_VERSION = 7

KERNELS = ("auto", "gaussian", "linear", "polynomial")
CHOICES = {
    "method": ("adjusted", "split"),
    "distance": ("rkhs", "regression", "joint_regression", "random"),
    "kernel": KERNELS,
    "kernel_z": KERNELS,
    "null": ("resampled", "gamma"),
}
_MAY_BE_CALLABLE = ("distance", "kernel", "kernel_z")
_SPLIT_ONLY = ("B", "b", "M", "null")


@dataclass(frozen=True)
class Options:
    """Documented on `kcipt_ci.kcipt`."""

    method: str = "adjusted"
    distance: str | Pairwise = "rkhs"
    kernel: str | Pairwise = "auto"
    kernel_z: str | Pairwise = "auto"
    width: float | None = None
    width_z: float | None = None
    degree: int = 2
    serial: bool = False
    shortcut: bool = True
    B: int = 25
    b: int = 10_000
    M: int = 10_000
    null: str = "resampled"
    rng: int = 0

    @classmethod
    def of(cls, **given: Any) -> "Options":
        """Build from a user's keywords, turning `rng` into a seed."""
        names = [field.name for field in fields(cls)]
        for name in given.keys() - names:
            close = difflib.get_close_matches(name, names, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The test's options are {', '.join(names)}."
            raise TypeError(f"Unknown option {name!r}. {hint}")
        rng = given.get("rng", 0)
        if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence | np.random.BitGenerator):
            given["rng"] = int(np.random.default_rng(rng).integers(2**63))
        return cls(**{name: v.item() if isinstance(v, np.generic) else v for name, v in given.items()})

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            value, may_call = getattr(self, name), name in _MAY_BE_CALLABLE
            if not (may_call and callable(value)) and not (isinstance(value, str) and value in allowed):
                listed = ", ".join(map(repr, allowed)) + (" or a callable" if may_call else "")
                raise ValueError(f"{name} must be one of {listed}; got {value!r}.")
        for name in ("degree", "B", "b", "M"):
            check_integer(name, getattr(self, name), 1)
        check_integer("rng", self.rng, 0)
        for name, kernel in (("width", self.kernel), ("width_z", self.kernel_z)):
            width = getattr(self, name)
            if width is not None and not (isinstance(width, Real) and 0 < float(width) < np.inf):
                raise ValueError(f"{name} must be a positive number, or None for the default; got {width!r}.")
            if width is not None and kernel not in ("auto", "gaussian"):
                raise ValueError(f"{name} belongs to the Gaussian kernel. Drop it, or drop the {kernel!r} kernel.")
        for name in ("serial", "shortcut"):
            if not isinstance(getattr(self, name), bool):
                raise ValueError(f"{name} must be True or False; got {getattr(self, name)!r}.")
        if self.method == "split" and self.serial:
            raise ValueError("method='split' has no null for serial dependence. Use method='adjusted'.")
        for name in _SPLIT_ONLY:
            if self.method != "split" and getattr(self, name) != getattr(Options, name):
                raise ValueError(f"{name} is an option of method='split'. Drop it, or choose that method.")

    @cached_property
    def has_default_kernels(self) -> bool:
        """A kernel or a distance of the user's choice is honoured, so the methods that need none stand back."""
        chosen = self.kernel, self.width, self.kernel_z, self.width_z, self.distance
        return chosen == ("auto", None, "auto", None, "rkhs")

    @cached_property
    def has_callable(self) -> bool:
        return any(callable(getattr(self, name)) for name in _MAY_BE_CALLABLE)
