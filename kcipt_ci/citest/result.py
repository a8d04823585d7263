"""What a test returns."""

from dataclasses import dataclass
from typing import Literal

Flag = Literal["", "misfit", "determined", "too few rows", "imputed"]
Fit = Literal["", "none", "strata", "coarse", "lines", "curves", "networks"]

UNINFORMATIVE = "determined", "too few rows"  # the flags with which a p-value is no evidence either way
SMALLEST_PVALUE = 1e-300


@dataclass(frozen=True)
class Result:
    """The outcome of one test.

    Attributes
    ----------
    statistic : float
        The squared MMD between the sample and its permuted copies. Under the default method it is
        descriptive: the p-value comes from blocks of its entries, each scaled by its own variance, so
        a larger statistic need not have a smaller p-value. Under "split" the p-value is its tail.
    pvalue : float
        In (0, 1]. Small values speak against conditional independence.
    distortion : float
        Tr(PD)/n under the RKHS distance on Z, averaged over the permutations. It is 0 when they
        only swap rows with equal Z.
    n_samples : int
        The rows that are complete in the columns tested.
    flag : str
        Empty, or why the p-value needs care. "misfit": confounding survived both the regression
        and the permutations, so a small p-value may be false. "determined": X or Y is a function of
        Z, or constant on the complete rows, so p = 1 whatever the graph; or it is so nearly one that
        a large p-value says nothing. "too few rows": missing cells left nothing to test, and the p-value
        is the smallest there is, so that a search keeps the edge. "imputed": in a search, deleting rows may have made
        the dependence, so this is the weakest result among the complete rows and some imputations.
    shortcut_rows : int
        0 if the full test ran. Otherwise the dependence was overwhelming, and the shortcut settled it on
        so many of the rows. The other figures are then the shortcut's, and the p-value is at most 10⁻⁶.
    regression : str
        What took Z out of X and Y: "lines", "curves" (a category counts as one), "networks" after a refit, "coarse" in
        the shortcut, exact "strata", or "none" without Z and under "split". It is empty if there was nothing to test.
    inflation : float
        The factor, from 1 to 9, by which the null's variance was raised to allow for what that regression may have
        missed.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci import kcipt
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 200))
    >>> result = kcipt(x, x**2 + noise)
    >>> result.pvalue < 0.01, result.n_samples, result.flag, result.regression
    (True, 200, '', 'none')
    """

    statistic: float
    pvalue: float
    distortion: float
    n_samples: int
    flag: Flag = ""
    shortcut_rows: int = 0
    regression: Fit = ""
    inflation: float = 1.0
