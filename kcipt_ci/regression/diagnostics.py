"""Lack-of-fit diagnostics: signs that a column is a rougher function of Z than the basis can follow.

If the regressions of X and Y miss the functions δₓ and δᵧ, the z-score of their residuals' correlation shifts by
Σᵢ δₓ(zᵢ) δᵧ(zᵢ) / (σₓσᵧ√n). The δ are unknown, so the hardest parts of what was fitted stand in for them.
"""

from dataclasses import dataclass

from kcipt_ci._utils.types import Array
from kcipt_ci.regression.ridge import Ridge, RidgeFit


@dataclass(frozen=True)
class LackOfFit:
    """One column's diagnostics.

    Attributes
    ----------
    key, residual
        The column's key, and what its regression left.
    unresolved
        (Sum of squares of the finest functions / σ² − their degrees of freedom) / √n. About as much again lies
        beyond them.
    interaction
        What products of several columns' functions add to the fit, in orthonormal coordinates, over σ n^¼. The inner
        product of two columns' is then on the scale of the shift.
    reset
        The residual's projection on smooth functions of the fitted value, over σ, as in Ramsey's RESET test.
    contrast
        The fitted value's projection on the small contrasts of correlated columns, over σ n^¼. Any curve in those is
        rough in the columns themselves.
    correction
        If a network took part: what it changed beyond the basis' reach, as a unit vector.
    """

    key: bytes
    residual: Array
    unresolved: float
    interaction: Array
    reset: Array
    contrast: Array
    correction: Array | None = None


def diagnose(
    key: bytes, ridge: Ridge, fit: RidgeFit, cross: Array, noise: float, reset_basis: Array, contrast: Array
) -> LackOfFit:
    """Diagnose the fit of one target t. `cross` is Bt, and `noise` is σ². `contrast` is not yet scaled."""
    residual = fit.residuals[0]
    return LackOfFit(
        key,
        residual,
        (fit.fine_squares / noise - fit.fine_dof) / ridge.n**0.5,
        ridge.to_products @ cross / (noise**0.5 * ridge.n**0.25),
        (reset_basis @ residual / noise**0.5) @ reset_basis,
        contrast / (noise**0.5 * ridge.n**0.25),
    )
