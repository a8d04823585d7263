"""A small neural network, for confounding that no fixed basis resolves: oblique or curved steps, maxima, ripples.

The model is t = cᵀ tanh(3 V a(Uz)) + ε, with biases, where a is a sine, a step or a square; or it is the
piecewise linear t = max(Uz) − max(Vz) + ε, with soft maxima. It is fitted by penalised least squares.
"""

from bisect import bisect
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from kcipt_ci._utils.jit import compiled
from kcipt_ci._utils.types import Array
from kcipt_ci.regression.elementary import exp, sine_and_cosine, tanh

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
_FREQUENCY, _STEEPNESS = np.float32(2), np.float32(3)
# The temperature of the soft maxima, in standard deviations of the target. A lower one follows a kink more closely, but
# training stalls more often.
_SOFTNESS = 0.1
_PLANE_SCALE = 0.1  # of the planes' first slopes: small, so that each plane starts with a share of the rows
# Some planes of `_maxima` end up covering no rows, so it gets spare ones. The others need extra training steps before
# the trial, to divide the rows among them. More of either cost time.
_SPARE_PLANES, _SORTING_STEPS = 2, 10
# The number of frequencies searched for a sine's start, and their range in radians per standard deviation. Training
# finds slower waves unaided. More frequencies, or a narrower range, miss fewer peaks of the periodogram.
_WAVES, _WAVE_RANGE = 512, (2, 7)

_SINES, _STEPS, _SQUARES, _MAXIMA = range(4)


class _Network(NamedTuple):
    """`error` is the sum of squares left by training."""

    kind: int
    units: int
    weights: Array
    error: float = np.inf

    def outputs(self, inputs: Array, slopes: Array) -> Array:
        """Return the outputs, and fill `slopes` with their derivatives in the weights. The last input is 1."""
        if self.kind == _MAXIMA:
            return _maxima(self.weights.reshape(2 * self.units, -1) @ inputs, inputs, slopes)
        start = self.units * len(inputs)
        lower = self.weights[:start].reshape(self.units, -1) @ inputs
        return _layers(self.kind, lower, self.weights[start:], inputs, slopes)


def suits(inputs: int, n: int) -> bool:
    """One input needs no network: the basis resolves it."""
    return 2 <= inputs <= min(_MOST_INPUTS, n / ROWS_PER_INPUT)


def fit(inputs: Array, target: Array, rng: np.random.Generator) -> tuple[Array, int]:
    """Return the fitted values and the number of weights. Each kind of network gets a trial, and the best goes on."""
    (width, n), inputs = inputs.shape, np.vstack([inputs, np.ones_like(target)])
    order, units = rng.permutation(n), _LEAST_UNITS + 2 * bisect(_MORE_UNITS, n)
    few, many = ((inputs.take(order[:count], 1), target[order[:count]]) for count in (_TRIAL_ROWS, _FINAL_ROWS))
    train = partial(_train, stops_early=n > _MANY_ROWS)

    def start(kind: int, units: int, scales: Array) -> _Network:
        return _Network(kind, units, (scales * rng.standard_normal(len(scales))).astype(np.float32))

    sizes = units * (width + 1), units // 2 * (units + 1), units // 2 + 1
    scales = np.repeat([width**-0.5, units**-0.5, _OUTPUT_SCALE * units**-0.5], sizes)
    starts = [start(kind, units, scales) for kind in (_SINES, _STEPS, _SQUARES)]
    # The error is flat in a sine's frequency until that is nearly right, so one unit starts from a search.
    starts[0].weights[: width + 1] = _strongest_wave(few[0][:-1], few[1], rng) / _FREQUENCY
    planes = units + _SPARE_PLANES
    scales = np.full(2 * planes * (width + 1), _PLANE_SCALE * width**-0.5)
    starts.append(train(start(_MAXIMA, planes, scales), *few, _SORTING_STEPS))
    best = min((train(each, *few, _TRIAL_STEPS) for each in starts), key=lambda trial: trial.error)
    best = train(best, *many, _FINAL_STEPS)
    slopes = np.empty((len(best.weights), min(n, _FINAL_ROWS)), np.float32)
    runs = np.array_split(inputs, range(_FINAL_ROWS, n, _FINAL_ROWS), axis=1)
    return np.concatenate([best.outputs(run.copy(), slopes) for run in runs]), len(best.weights)


def _strongest_wave(inputs: Array, target: Array, rng: np.random.Generator) -> Array:
    """Return the ω and φ for which sin(ωᵀz + φ) fits best, among random frequencies: the peak of a periodogram."""
    waves = rng.standard_normal((_WAVES, len(inputs)), np.float32)
    waves *= (rng.uniform(*_WAVE_RANGE, _WAVES) / np.linalg.norm(waves, axis=1)).astype(np.float32)[:, None]
    sines, cosines = _transform(waves @ inputs, target)
    best = np.argmax(sines**2 + cosines**2)
    return np.append(waves[best], np.arctan2(cosines[best], sines[best]))


@compiled("f4[:, :], f4[:]")
def _transform(angles: Array, target: Array) -> Array:
    """Return Σᵢ tᵢ sin θᵢ and Σᵢ tᵢ cos θᵢ, for each row of angles θ."""
    sums = np.empty((2, len(angles)))
    for k in range(len(angles)):
        of_sines = of_cosines = np.float32(0)
        for i in range(len(target)):
            sine, cosine = sine_and_cosine(angles[k, i])
            of_sines += sine * target[i]
            of_cosines += cosine * target[i]
        sums[0, k], sums[1, k] = of_sines, of_cosines
    return sums


def _train(network: _Network, inputs: Array, target: Array, steps: int, stops_early: bool) -> _Network:
    """Take up to so many Levenberg–Marquardt `steps` on the penalised squared error."""
    n, count = len(target), len(network.weights)
    slopes = np.empty((count, n), np.float32)
    residual, damping = target - network.outputs(inputs, slopes), _DAMPING * n
    errors: list[float] = []
    for _ in range(steps):
        errors.append(error := float(residual @ residual))
        if stops_early and len(errors) > _PATIENCE and (errors[-1 - _PATIENCE] - error) * n**0.5 < _SETTLED * error:
            break
        weights, gram, decay = network.weights, (slopes @ slopes.T).T, _DECAY * error / n
        loss, descent = error + decay * (weights @ weights), slopes @ residual - decay * weights
        for _ in range(_RETRIES):
            damped = gram.copy("F")
            damped.ravel("F")[:: count + 1] += decay + damping
            _, step, singular = lapack.sposv(damped, descent, lower=1, overwrite_a=1)
            if not singular:
                moved = network._replace(weights=weights + step)
                left = target - moved.outputs(inputs, slopes)
                if left @ left + decay * (moved.weights @ moved.weights) < loss:
                    break
            damping *= _DAMPING_STEP
        else:
            break
        network, residual, damping = moved, left, damping / _DAMPING_STEP
    return network._replace(error=float(residual @ residual))


@compiled("f4[:, :], f4[:, :], f4[:, :]")
def _outer(by_unit: Array, inputs: Array, slopes: Array) -> None:
    """Fill in the derivatives in a layer's weights: that in each unit's sum, times each of its inputs."""
    for k in range(len(by_unit)):
        for j in range(len(inputs)):
            row = slopes[k * len(inputs) + j]
            for i in range(inputs.shape[1]):
                row[i] = by_unit[k, i] * inputs[j, i]


@compiled("i8, f4[:, :], f4[:], f4[:, :], f4[:, :]")
def _layers(kind: int, sums: Array, weights: Array, inputs: Array, slopes: Array) -> Array:
    """A hidden layer of units with these `sums`, then one of half as many steps. `weights` are the later layers'."""
    (units, n), last = sums.shape, len(weights) - len(sums) // 2 - 1
    lower, by_lower = np.ones((units + 1, n), np.float32), np.zeros((units, n), np.float32)
    for k in range(units):  # each sum is replaced by the activation's slope
        value, slope = lower[k], sums[k]
        if kind == _SINES:
            for i in range(n):
                value[i], cosine = sine_and_cosine(_FREQUENCY * slope[i])
                slope[i] = _FREQUENCY * cosine
        elif kind == _STEPS:
            for i in range(n):
                value[i] = step = tanh(_STEEPNESS * slope[i])
                slope[i] = _STEEPNESS - _STEEPNESS * step * step
        else:
            for i in range(n):
                value[i], slope[i] = slope[i] * slope[i], slope[i] + slope[i]
    later, outputs = slopes[units * len(inputs) :], np.full(n, weights[-1], np.float32)
    by_upper = np.zeros((units // 2, n), np.float32)
    for m in range(units // 2):
        own, upper, slope, height = weights[m * (units + 1) :], later[last + m], by_upper[m], weights[last + m]
        for k in range(units + 1):
            weight = own[k]
            for i in range(n):
                slope[i] += weight * lower[k, i]
        for i in range(n):
            upper[i] = step = tanh(_STEEPNESS * slope[i])
            slope[i] = height * (_STEEPNESS - _STEEPNESS * step * step)
            outputs[i] += height * step
        for k in range(units):
            weight = own[k]
            for i in range(n):
                by_lower[k, i] += weight * slope[i] * sums[k, i]
    for i in range(n):
        later[-1, i] = 1
    _outer(by_lower, inputs, slopes)
    _outer(by_upper, lower, later)
    return outputs


@compiled("f4[:, :], f4[:, :], f4[:, :]")
def _maxima(planes: Array, inputs: Array, slopes: Array) -> Array:
    """The soft maximum of the first half of the planes less that of the second: any piecewise linear function."""
    units, n = len(planes) // 2, planes.shape[1]
    outputs = np.zeros(n, np.float32)
    for start in (0, units):  # each plane is replaced by the output's derivative in it
        top, total, sign = planes[start].copy(), np.zeros(n, np.float32), np.float32(-1 if start else 1)
        for k in range(start, start + units):
            for i in range(n):
                top[i] = planes[k, i] if planes[k, i] > top[i] else top[i]
        for k in range(start, start + units):
            for i in range(n):
                planes[k, i] = odds = exp((planes[k, i] - top[i]) * np.float32(1 / _SOFTNESS))
                total[i] += odds
        for i in range(n):
            outputs[i] += sign * (top[i] + _SOFTNESS * np.log(total[i]))
            total[i] = sign / total[i]
        for k in range(start, start + units):
            for i in range(n):
                planes[k, i] *= total[i]
    _outer(planes, inputs, slopes)
    return outputs
