"""KCIPT as a test of causal-learn. `docs/from-kci.md` lists the keywords and causal-learn's pitfalls."""

import traceback
from pathlib import Path
from typing import Any

import numpy as np
from causallearn.utils.cit import CIT_Base, register_ci_test

from kcipt_ci._utils.findings import Finding, warn
from kcipt_ci._utils.types import Array
from kcipt_ci.adapters.doubts import Doubts
from kcipt_ci.data import clusters
from kcipt_ci.oracle.oracle import Oracle

__all__ = ["KCIPT"]

NAME = "kcipt"
_WIDTHS = ("kwidthx", "kwidthy", "kwidthz")


def register() -> str:
    register_ci_test(NAME, KCIPT)
    return NAME


class KCIPT(CIT_Base):
    """What `CIT(data, "kcipt", ...)` builds.

    Parameters
    ----------
    data : ndarray
        A row for each observation.
    **keywords : dict
        The keywords of causal-learn's KCI test, and those of `kcipt_ci.Oracle`. causal-learn keeps the keyword `method`
        to itself, so here it is `kcipt_method`. `cluster` is a label for each row.

    Attributes
    ----------
    oracle : Oracle
        The oracle behind the test, with its `cache_info()`.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci.adapters.causal_learn import KCIPT
    >>> z, a, b = np.random.default_rng(0).normal(size=(3, 300))
    >>> test = KCIPT(np.c_[z + a, z + b, z])
    >>> test(0, 1) < 0.01 < test(0, 1, [2])
    True
    """

    def __init__(self, data: Array, **keywords: Any) -> None:
        _refuse_missing_value_search()
        if not isinstance(data, np.ndarray):
            raise TypeError(
                "causal-learn takes only NumPy arrays. Pass table.to_numpy(), or use kcipt_ci.discover(table)."
            )
        # The base class's own cache can return another table's p-values, so it is never given a path.
        super().__init__(data)
        self.method = NAME
        labels = keywords.pop("cluster", None)
        if labels is not None and np.ndim(labels) == 0:
            raise TypeError(
                "causal-learn makes a node of every column, so cluster must be the labels themselves, one for each "
                "row. Take their column out of the data."
            )
        table, cluster = clusters.attach(data, None if labels is None else clusters.codes(labels))
        # CD-NOD appends its index of the time or the domain to the data.
        index = {"context": data.shape[1] - 1} if "cdnod_alg" in _callers() else {}
        self.oracle = Oracle(table, cluster=cluster, **index | _translate(keywords))
        self._doubts = Doubts()

    def __call__(self, X: Any, Y: Any, condition_set: Any = None) -> float:
        result = self.oracle.test(X, Y, condition_set)
        self._doubts.note(result, X, Y, condition_set)
        return result.pvalue

    def __deepcopy__(self, memo: dict[int, Any]) -> "KCIPT":
        """Return the test itself: `pc` and `cdnod` copy their graph, and this test with it, two or three times."""
        return self


def _refuse_missing_value_search() -> None:
    """Raise an error if the caller is causal-learn's missing-value PC (MVPC) or its CD-NOD counterpart.

    MVPC asks about the wrong columns and then prunes with Fisher-z. It builds and calls a test exactly as PC does, and
    replaces it without a word, so only the call stack shows that it is the caller.
    """
    if _callers() & {"mvpc_alg", "mvcdnod_alg"}:
        raise ValueError(
            "mvpc=True and mvcdnod=True prune the graph with Fisher-z, whatever the test. "
            "Drop that argument: 'kcipt' leaves out incomplete rows test by test."
        )


def _callers() -> set[str]:
    return {frame.f_code.co_name for frame, _ in traceback.walk_stack(None)}


def _translate(keywords: dict[str, Any]) -> dict[str, Any]:
    """Return the oracle's options for a call written for KCI or for the oracle."""
    options = dict(keywords)
    options.pop("node_names", None)  # only `cdnod` passes it on
    if options.pop("max_k", None) is not None:
        _ignore("causal-learn ignores max_k here. kcipt_ci.discover(..., max_depth=) bounds the search.")
    for misplaced in options.keys() & {"indep_test", "independence_test_method"}:
        raise TypeError(f"Unknown option {misplaced!r}. Pass the test's name once, by position.")
    if "kcipt_method" in options:
        options["method"] = options.pop("kcipt_method")
    _translate_kernels(options)
    split = options.get("method") == "split"
    if "approx" in options:
        approx = options.pop("approx")
        if split:
            options["null"] = "gamma" if approx else "resampled"
        elif not approx:
            _ignore("approx=False has no meaning for the default KCIPT, whose null is in closed form. It is ignored.")
    if options.pop("use_gp", False):
        _ignore("use_gp has no meaning for KCIPT, which always tunes its regression on Z. It is ignored.")
    for name in ("null_ss", "nullss"):
        if options.pop(name, None) is not None:
            _ignore(f"{name} has no meaning for KCIPT. It is ignored.")
    if options.get("cache_path") is not None and Path(options["cache_path"]).suffix == ".json":
        options["cache_path"] = f"{options['cache_path']}.sqlite"
        _ignore(
            f"cache_path: a .json file is KCI's format and is left alone. KCIPT saves to {options['cache_path']!r}."
        )
    return options


def _ignore(text: str) -> None:
    warn(Finding("ignored option", text))


def _translate_kernels(options: dict[str, Any]) -> None:
    kernels = {name: options.pop(name) for name in ("kernelX", "kernelY", "kernelZ") if name in options}
    for name, kernel in kernels.items():
        if kernel not in ("Gaussian", "Linear", "Polynomial"):
            raise ValueError(f"{name} must be 'Gaussian', 'Linear' or 'Polynomial'; got {kernel!r}.")
    if len({kernels.get(name, "Gaussian") for name in ("kernelX", "kernelY")}) > 1:
        _ignore("kernelX and kernelY differ, which has no meaning for a test symmetric in X and Y. Both are ignored.")
    elif "kernelX" in kernels or "kernelY" in kernels:
        options["kernel"] = kernels.get("kernelX", "Gaussian").lower()
    if "kernelZ" in kernels:
        options["kernel_z"] = kernels["kernelZ"].lower()
    if "polyd" in options:
        options["degree"] = options.pop("polyd")

    rule = options.pop("est_width", None)
    widths = {name: width for name in _WIDTHS if (width := options.pop(name, None)) is not None}
    if rule not in (None, "empirical", "median", "manual"):
        raise ValueError(f"est_width must be 'empirical', 'median' or 'manual'; got {rule!r}.")
    if rule == "empirical":
        _ignore("est_width='empirical' has no meaning for KCIPT, which chooses its own widths. It is ignored.")
    if rule == "manual" and not widths:
        raise ValueError("est_width='manual' needs kwidthx, kwidthy or kwidthz.")
    if rule != "manual" and widths:
        _ignore(f"As with KCI, setting {', '.join(widths)} has no meaning without est_width='manual'. It is ignored.")
        widths = {}
    of_x_and_y = [widths[name] for name in _WIDTHS[:2] if name in widths]
    if len(set(of_x_and_y)) > 1:
        _ignore("kwidthx and kwidthy differ, which has no meaning for a test symmetric in X and Y. Their mean is used.")
    chosen = {"": sum(of_x_and_y) / len(of_x_and_y) if of_x_and_y else None, "_z": widths.get("kwidthz")}
    for side, width in chosen.items():
        if rule in ("median", "manual") and options.setdefault(f"kernel{side}", "gaussian") == "gaussian":
            options.setdefault(f"width{side}", width)
