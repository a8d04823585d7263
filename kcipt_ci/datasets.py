"""Seeded problems with known answers: the two of Doran et al. (2014), and networks of Hénon maps."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

__all__ = ["coupled_henon", "henon_network", "post_nonlinear"]

_Array = NDArray[np.float64]
_Seed = int | np.random.Generator | None

_BURN_IN = 500  # steps dropped so that the orbit is on its attractor
_RESTARTS = 100
_ESCAPE = 10.0  # the attractors lie within 2.5 of the origin, and an orbit this far out never returns


class _Triple(NamedTuple):
    x: _Array
    y: _Array
    z: _Array
    independent: bool


class _Series(NamedTuple):
    data: pd.DataFrame
    truth: pd.DataFrame


def post_nonlinear(n: int, d: int = 1, *, dependent: bool = False, rng: _Seed = 0) -> _Triple:
    """Draw the post-nonlinear noise problem, in which only the first column of Z matters.

    Parameters
    ----------
    n, d : int
        The number of rows, and of Z's columns.
    dependent : bool
        Whether X and Y share a hidden noise.
    rng : int, Generator or None
        The seed.

    Returns
    -------
    x : ndarray
        A column of `n` rows.
    y : ndarray
        Likewise.
    z : ndarray
        `d` such columns.
    independent : bool
        Whether X ⟂ Y | Z.

    Examples
    --------
    >>> from kcipt_ci import datasets, kcipt
    >>> x, y, z, independent = datasets.post_nonlinear(300, 2, dependent=True)
    >>> kcipt(x, y, z).pvalue < 0.01, independent
    (True, False)
    """
    _check_at_least(n=(n, 2), d=(d, 1))
    random = np.random.default_rng(rng)
    z = random.normal(size=(n, d))
    first = z[:, :1]
    x = 0.7 * (first**3 / 5 + first / 2) + np.tanh(random.normal(size=(n, 1)))
    x = x + x**3 / 3 + np.tanh(x / 3) / 2
    y = (first**3 / 4 + first) / 3 + random.normal(size=(n, 1))
    y = y + np.tanh(y / 3)
    shared = 0.5 * random.normal(size=(n, 1)) * dependent
    return _Triple((x - x.mean()) / x.std() + shared, (y - y.mean()) / y.std() + shared, z, not dependent)


def coupled_henon(n: int, gamma: float = 0.3, *, dependent: bool = False, rng: _Seed = 0) -> _Triple:
    """Draw two Hénon maps in which A drives B, each padded with two noise columns.

    Parameters
    ----------
    n : int
        The number of rows.
    gamma : float
        The strength with which A drives B.
    dependent : bool
        Whether the maps trade places in the question, so that independence fails unless `gamma` is 0.
    rng : int, Generator or None
        The seed.

    Returns
    -------
    x : ndarray
        A(t+1).
    y : ndarray
        B(t).
    z : ndarray
        The two state columns of A(t).
    independent : bool
        Whether X ⟂ Y | Z.

    Examples
    --------
    >>> from kcipt_ci import datasets
    >>> x, y, z, independent = datasets.coupled_henon(200)
    >>> x.shape, z.shape, independent
    ((200, 4), (200, 2), True)
    """
    _check_at_least(n=(n, 2))
    random = np.random.default_rng(rng)
    memory = np.array([0.3, 0.1])  # the paper prints 0.3 for B too; its code and results use 0.1
    mixing = np.array([[1, 0], [gamma, 1 - gamma]])
    orbit = _orbit(lambda last, before: 1.4 - last * (mixing @ last) + memory * before, n + 2, 2, random, "gamma")
    a, b = (np.c_[orbit[1:, j], orbit[:-1, j], 0.5 * random.normal(size=(n + 1, 2))] for j in range(2))
    target, source = (b, a) if dependent else (a, b)
    return _Triple(target[1:], source[:-1], target[:-1, :2], not dependent or gamma == 0)


def henon_network(
    n: int,
    maps: int = 5,
    *,
    links: Iterable[tuple[int, int]] | None = None,
    coupling: float = 0.2,
    noise: float = 0.0,
    rng: _Seed = 0,
) -> _Series:
    """Draw a time series of coupled Hénon maps, named m0, m1, ...

    Parameters
    ----------
    n, maps : int
        The number of steps, and of maps.
    links : list of tuples, optional
        (source, target) positions of maps. The default is a chain whose inner maps are driven by both neighbours and
        whose end maps run free.
    coupling : float
        The share of a map's input that comes from its drivers.
    noise : float
        Standard deviation of the observation noise, as a share of each map's own.
    rng : int, Generator or None
        The seed.

    Returns
    -------
    data : DataFrame
        The series.
    truth : DataFrame
        Its links (`source`, `target`, `lag`), self-lags included.

    Notes
    -----
    x(t) = 1.4 - u(t-1)² + 0.3 x(t-2), where u mixes x with the mean of its drivers by `coupling`.

    Examples
    --------
    >>> from kcipt_ci import datasets
    >>> data, truth = datasets.henon_network(100, 2, links=[(0, 1)])
    >>> truth.query("source != target").values.tolist()
    [['m0', 'm1', 1]]
    """
    _check_at_least(n=(n, 2), maps=(maps, 1), noise=(noise, 0), coupling=(coupling, 0))
    random = np.random.default_rng(rng)
    if links is None:
        links = [(j + side, j) for j in range(1, maps - 1) for side in (-1, 1)]
    drivers = np.zeros((maps, maps))
    for source, target in links:
        if source == target or not (0 <= source < maps and 0 <= target < maps):
            raise ValueError(f"links must join two different maps from 0 to {maps - 1}; got {(source, target)}.")
        drivers[target, source] = 1
    mixing = coupling * drivers / np.maximum(drivers.sum(1, keepdims=True), 1)
    mixing += np.diag(1 - mixing.sum(1))
    orbit = _orbit(lambda last, before: 1.4 - (mixing @ last) ** 2 + 0.3 * before, n, maps, random, "coupling")
    orbit += noise * orbit.std(0) * random.normal(size=orbit.shape)
    names = [f"m{j}" for j in range(maps)]
    truth = [(names[source], names[target], 1) for target, source in np.argwhere(np.abs(mixing) > 1e-12)]
    truth += [(name, name, 2) for name in names]
    return _Series(pd.DataFrame(orbit, columns=names), pd.DataFrame(truth, columns=["source", "target", "lag"]))


def _orbit(
    step: Callable[[_Array, _Array], _Array], n: int, width: int, random: np.random.Generator, strength: str
) -> _Array:
    """Iterate a second-order map, starting afresh whenever the orbit escapes."""
    orbit = np.empty((n + _BURN_IN, width))
    for _ in range(_RESTARTS):
        orbit[:2] = 0.1 * random.random((2, width))
        for t in range(2, len(orbit)):
            orbit[t] = step(orbit[t - 1], orbit[t - 2])
            if not np.abs(orbit[t]).max() < _ESCAPE:
                break
        else:
            return orbit[-n:]
    raise ValueError(f"The orbit diverged from {_RESTARTS} starting points. Use a {strength} between 0 and 0.5.")


def _check_at_least(**arguments: tuple[float, float]) -> None:
    for name, (value, least) in arguments.items():
        if not value >= least:
            raise ValueError(f"{name} must be at least {least}; got {value!r}.")
