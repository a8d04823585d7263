"""A small neural network, for confounding that no fixed basis resolves: oblique or curved steps, maxima, ripples.

The model is t = cᵀ tanh(3 V a(Uz)) + ε, with biases, where a is a sine, a step or a square; or it is the
piecewise linear t = max(Uz) − max(Vz) + ε, with soft maxima. It is fitted by penalised least squares.
"""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import lapack

from kcipt_ci._utils.types import Array

_MOST_INPUTS = 24  # training costs time by their square
ROWS_PER_INPUT = 25  # with fewer, a network fits a true dependence away
# The first hidden layer has this many units, and two more from each of these sample sizes. More lower the bias, and
# cost power and time.
_LEAST_UNITS, _MORE_UNITS = 4, (150, 500, 700, 2000)
# Training steps and observations for the trial of each kind of network, and for the final training of the best. More of
# either give a better choice and a better fit, and cost time.
_TRIAL_STEPS, _FINAL_STEPS = 15, 40
_TRIAL_ROWS, _FINAL_ROWS = 1500, 12_000
# With over `_MANY_ROWS` observations, training stops once the last `_PATIENCE` steps have lowered the error by a share
# of less than `_SETTLED` / √n. A higher value saves time, and may stop on a plateau. With fewer observations steps are
# cheap, and stopping early raises the type I error under rough confounding.
_MANY_ROWS, _PATIENCE, _SETTLED = 2000, 3, 0.1
# The penalty on a squared weight, in noise variances. A larger one rounds off steps, and a smaller one fits noise.
_DECAY = 0.15
_OUTPUT_SCALE = 0.4  # of the first output weights: small, so that training starts near a constant
# Marquardt's damping: its start per observation, its factor after each success or failure, and failures before a stop.
_DAMPING, _DAMPING_STEP, _RETRIES = 0.1, 3, 8
# Sharper units reach a rough function in fewer steps, and stall in a local minimum more often.
_FREQUENCY, _STEEPNESS = 2, 3
# The temperature of the soft maxima, in standard deviations of the target. A lower one follows a kink more closely, but
# training stalls more often.
_SOFTNESS = 0.1
_PLANE_SCALE = 0.1  # of the planes' first slopes: small, so that each plane starts with a share of the rows
# Some planes of `_Maxima` end up covering no rows, so it gets spare ones. The others need extra training steps before
# the trial, to divide the rows among them. More of either cost time.
_SPARE_PLANES, _SORTING_STEPS = 2, 10
# The number of frequencies searched for a sine's start, and their range in radians per standard deviation. Training
# finds slower waves unaided. More frequencies, or a narrower range, miss fewer peaks of the periodogram.
_WAVES, _WAVE_RANGE = 512, (2, 7)

Activation = Callable[[Array], tuple[Array, Array]]  # returns values and slopes


def _sine(a: Array) -> tuple[Array, Array]:
    return np.sin(_FREQUENCY * a), _FREQUENCY * np.cos(_FREQUENCY * a)


def _step(a: Array) -> tuple[Array, Array]:
    value = np.tanh(_STEEPNESS * a)
    return value, _STEEPNESS - _STEEPNESS * value * value


def _square(a: Array) -> tuple[Array, Array]:
    return a * a, 2 * a


_ACTIVATIONS = _sine, _step, _square


@dataclass(frozen=True)
class _Network:
    """A hidden layer of `units`, then one of half as many steps. `error` is the sum of squares left by training."""

    activation: Activation
    units: int
    weights: Array
    error: float = np.inf

    @classmethod
    def initial(cls, activation: Activation, inputs: int, units: int, rng: np.random.Generator) -> "_Network":
        sizes = units * (inputs + 1), units // 2 * (units + 1), units // 2 + 1
        scales = np.repeat([inputs**-0.5, units**-0.5, _OUTPUT_SCALE * units**-0.5], sizes)
        return cls(activation, units, (scales * rng.standard_normal(len(scales))).astype(np.float32))

    def forward(self, inputs: Array) -> tuple[Array, Callable[[], Array]]:
        """Return the outputs, and a function that gives their derivatives in the weights. The last input is 1."""
        start, end = self.units * len(inputs), -1 - self.units // 2
        second, last = self.weights[start:end].reshape(-1, self.units + 1), self.weights[end:]
        lower, lower_slope = self.activation(self.weights[:start].reshape(self.units, -1) @ inputs)
        lower = _with_ones(lower)
        upper, upper_slope = _step(second @ lower)
        upper = _with_ones(upper)

        def jacobian() -> Array:
            by_upper = upper_slope * last[:-1, None]
            by_lower = lower_slope * (second[:, :-1].T @ by_upper)
            slopes = np.empty((len(self.weights), inputs.shape[1]), np.float32)
            np.multiply(by_lower[:, None], inputs, out=slopes[:start].reshape(-1, *inputs.shape))
            np.multiply(by_upper[:, None], lower, out=slopes[start:end].reshape(-1, *lower.shape))
            slopes[end:] = upper
            return slopes

        return last @ upper, jacobian


@dataclass(frozen=True)
class _Maxima(_Network):
    """The difference of two soft maxima of `units` planes each, which can be any piecewise linear function."""

    @classmethod
    def planes(cls, inputs: int, units: int, rng: np.random.Generator) -> "_Maxima":
        weights = _PLANE_SCALE * inputs**-0.5 * rng.standard_normal(2 * units * (inputs + 1))
        return cls(_step, units, weights.astype(np.float32))

    def forward(self, inputs: Array) -> tuple[Array, Callable[[], Array]]:
        planes = self.weights.reshape(2, self.units, -1) @ inputs
        highest = planes.max(1, keepdims=True)
        shares = np.exp(np.maximum((planes - highest) / _SOFTNESS, -30))
        total = shares.sum(1, keepdims=True)
        convex, concave = (highest + _SOFTNESS * np.log(total))[:, 0]

        def jacobian() -> Array:
            signed = shares / total * np.array([1, -1], np.float32)[:, None, None]
            return np.asarray(signed[:, :, None] * inputs).reshape(-1, inputs.shape[1])

        return convex - concave, jacobian


def _strongest_wave(inputs: Array, target: Array, rng: np.random.Generator) -> Array:
    """Return the ω and φ for which sin(ωᵀz + φ) fits best, among random frequencies: the peak of a periodogram."""
    waves = rng.standard_normal((_WAVES, len(inputs)), np.float32)
    waves *= (rng.uniform(*_WAVE_RANGE, _WAVES) / np.linalg.norm(waves, axis=1)).astype(np.float32)[:, None]
    angles = waves @ inputs
    sines, cosines = np.sin(angles) @ target, np.cos(angles) @ target
    best = np.argmax(sines**2 + cosines**2)
    return np.append(waves[best], np.arctan2(cosines[best], sines[best]))


def suits(inputs: int, n: int) -> bool:
    """One input needs no network: the basis resolves it."""
    return 2 <= inputs <= min(_MOST_INPUTS, n / ROWS_PER_INPUT)


def fit(inputs: Array, target: Array, rng: np.random.Generator) -> tuple[Array, int]:
    """Return the fitted values and the number of weights. Each kind of network gets a trial, and the best goes on."""
    order, units = rng.permutation(len(target)), _LEAST_UNITS + 2 * bisect(_MORE_UNITS, len(target))
    few, many = ((inputs.take(order[:count], 1), target[order[:count]]) for count in (_TRIAL_ROWS, _FINAL_ROWS))
    train = partial(_train, stops_early=len(target) > _MANY_ROWS)
    starts = [_Network.initial(activation, len(inputs), units, rng) for activation in _ACTIVATIONS]
    # The error is flat in a sine's frequency until that is nearly right, so one unit starts from a search.
    starts[0].weights[: len(inputs) + 1] = _strongest_wave(*few, rng) / _FREQUENCY
    starts.append(train(_Maxima.planes(len(inputs), units + _SPARE_PLANES, rng), *few, _SORTING_STEPS))
    best = min((train(start, *few, _TRIAL_STEPS) for start in starts), key=lambda trial: trial.error)
    best = train(best, *many, _FINAL_STEPS)
    return best.forward(_with_ones(inputs))[0], len(best.weights)


def _with_ones(layer: Array) -> Array:
    padded = np.empty((len(layer) + 1, layer.shape[1]), layer.dtype)
    padded[:-1], padded[-1] = layer, 1
    return padded


def _train(network: _Network, inputs: Array, target: Array, steps: int, stops_early: bool) -> _Network:
    """Take up to so many Levenberg–Marquardt `steps` on the penalised squared error."""
    n, inputs = len(target), _with_ones(inputs)
    fitted, jacobian = network.forward(inputs)
    residual, damping = target - fitted, _DAMPING * n
    errors: list[float] = []
    for _ in range(steps):
        errors.append(error := float(residual @ residual))
        if stops_early and len(errors) > _PATIENCE and (errors[-1 - _PATIENCE] - error) * n**0.5 < _SETTLED * error:
            break
        slopes, weights = jacobian(), network.weights
        gram, decay = slopes @ slopes.T, _DECAY * error / n
        loss, descent = error + decay * (weights @ weights), slopes @ residual - decay * weights
        for _ in range(_RETRIES):
            damped = gram.copy()
            damped.flat[:: len(gram) + 1] += decay + damping
            _, step, singular = lapack.sposv(damped.T, descent, overwrite_a=1)  # LAPACK copies a row-major matrix
            if not singular:
                moved = replace(network, weights=weights + step)
                fitted, jacobian = moved.forward(inputs)
                left = target - fitted
                if left @ left + decay * (moved.weights @ moved.weights) < loss:
                    break
            damping *= _DAMPING_STEP
        else:
            break
        network, residual, damping = moved, left, damping / _DAMPING_STEP
    return replace(network, error=float(residual @ residual))
