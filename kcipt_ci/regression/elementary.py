"""Elementary functions in single precision, for compiled loops. Unlike those of the C library, they are vectorised."""

import numpy as np

from kcipt_ci._utils.jit import compiled

_ONE, _TWO = np.float32(1), np.float32(2)


@compiled("f4")
def exp(x: np.float32) -> np.float32:
    """Return exp(x) for x ≤ 0, as a Taylor series of exp(x/32) squared five times. Below −30, x counts as −30."""
    small, power = np.float32(x if x > -30 else -30) * np.float32(1 / 32), _ONE
    for k in (9, 8, 7, 6, 5, 4, 3, 2, 1):
        power = _ONE + power * small * np.float32(1 / k)
    for _ in range(5):
        power *= power
    return power


@compiled("f4")
def tanh(x: np.float32) -> np.float32:
    """Return tanh(x) by Lambert's continued fraction x/(1 + x²/(3 + x²/(5 + ...))), to about 10⁻⁵."""
    x = np.float32(6) if x > 6 else np.float32(-6) if x < -6 else x
    above, below = np.float32(21), _ONE
    for k in (19, 17, 15, 13, 11, 9, 7, 5, 3, 1):
        above, below = np.float32(k) * above + x * x * below, above
    return x * below / above


@compiled("f4")
def sine_and_cosine(x: np.float32) -> tuple[np.float32, np.float32]:
    """Reduce x to [−π, π], sum the Taylor series for half of that, and double the angle."""
    turns = x * np.float32(0.5 / np.pi)
    half, sine, cosine = (turns - np.rint(turns)) * np.float32(np.pi), _ONE, _ONE
    for k in (10, 8, 6, 4, 2):
        sine = _ONE - sine * half * half * np.float32(1 / (k * (k + 1)))
        cosine = _ONE - cosine * half * half * np.float32(1 / (k * (k - 1)))
    sine *= half
    return _TWO * sine * cosine, _ONE - _TWO * sine * sine
