import warnings

import numpy as np

from kcipt_ci import check

ORDER = [["z"], ["x"], ["y"]]
TRIANGLE = [("z", "x"), ("z", "y"), ("x", "y")]


def quietly(function, *arguments, **keywords):
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments, **keywords)


def is_near(effect, truth):
    """Three standard errors are 0.77 of an interval's width."""
    return np.all(abs(effect.estimate - truth) < 0.77 * (effect.high - effect.low))


def drawn(table, after=(), **options):
    """Check the graph in which x causes y, and every other column causes both, unless it comes `after` x."""
    others = [name for name in table if name not in ("x", "y", *after, options.get("cluster"))]
    edges = [(name, end) for name in others for end in "xy"] + [("x", name) for name in ("y", *after)]
    return quietly(
        check, table, edges + [(name, "y") for name in after], related=others[:] * (len(others) > 1) or None, **options
    )


def effect_of(table, after=(), cluster=None, **choices):
    return quietly(drawn(table, after, cluster=cluster).effect, "x", "y", **choices)


def kinds(effect):
    return [note.kind for note in effect.notes if note.kind != "rejected graph"]
