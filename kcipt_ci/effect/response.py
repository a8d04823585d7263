"""An impulse response: the effects at several lags, each a local projection (Jordà 2005), as one result."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.types import Array
from kcipt_ci.effect.diagnostics import Curve
from kcipt_ci.effect.estimand import Estimand, text
from kcipt_ci.effect.interval import Estimate
from kcipt_ci.effect.result import Effect, lags_text


def joined(effects: Mapping[int, Effect], estimand: Estimand) -> Effect:
    """The `estimand` is that of the first lag. The lag becomes the last level of each index."""
    lags, first = list(effects), next(iter(effects.values()))
    labels = [()] if estimand.index is None else list(estimand.index.to_frame().itertuples(index=False))
    names = [*([] if estimand.index is None else estimand.index.names), "lag"]
    index = pd.MultiIndex.from_tuples([(*label, lag) for label in labels for lag in lags], names=names)
    index = index if len(names) > 1 else index.get_level_values(0)

    def figures(name: str) -> Array:
        """Return an array that is indexed by label and lag."""
        return np.transpose([np.atleast_1d(getattr(each, name)) for each in effects.values()])

    numbers = np.stack([figures(name) for name in ("estimate", "low", "high")], 1)
    panels = {f"{'Ratio' if estimand.null else 'Effect'} at each lag": numbers}
    if estimand.scale == "difference":
        fits = ([each.fits[k] if each.fits else None for each in effects.values()] for k in range(len(labels)))
        panels["Sum up to each lag"] = sums = np.array(list(map(_cumulative, numbers, fits)))
        cumulative = pd.DataFrame(sums.swapaxes(1, 2).reshape(-1, 3), index, ["estimate", "low", "high"])
    curves = []
    for title, each in panels.items():
        for label, own in zip(labels, each, strict=True):
            at, means, lows, highs = map(tuple, np.vstack([lags, own])[:, np.isfinite(own).all(0)].tolist())
            curves += [Curve(text(tuple(label)), "Lag", estimand.measure, at, means, lows, highs, title)] * bool(at)
    tables = [each.table.assign(lag=lag) for lag, each in effects.items() if len(each.table)] or [
        first.table.assign(lag=0)
    ]
    table = pd.DataFrame([row for each in tables for row in each.to_dict("records")], columns=tables[0].columns)
    return replace(
        first,
        **{name: pd.Series(figures(name).ravel(), index) for name in ("estimate", "low", "high", "robustness")},
        difference_pvalue=pd.Series(figures("difference_pvalue")[0], pd.Index(lags, name="lag"))
        if estimand.by
        else None,
        cumulative=cumulative if estimand.scale == "difference" else None,
        table=table[[*names, *table.columns.drop(names)]],
        open_edges=next((each.open_edges for each in effects.values() if each.open_edges), []),
        notes=list(_notes(effects)),
        title=_at(first.title, lags[0], lags),
        incomplete=max(each.incomplete for each in effects.values()),
        overlaps=(),
        curves=tuple(curves),
    )


def _cumulative(numbers: Array, fits: list[Estimate | None]) -> Array:
    """Return the running sums of the estimates, and their limits. `numbers` has the estimate and the limits by lag.

    Under the likeliest adjustment, margins m add as √(mᵀ R m), with R the correlations of the estimates' influence.
    What other adjustments add to a lag's interval is a bias that may recur at every lag, so that is summed as it is.
    """
    length = max((len(fit.influence) for fit in fits if fit), default=0)
    own = np.array([fit[:3] if fit else (np.nan,) * 3 for fit in fits]).T
    pulls = np.array(
        [np.pad(fit.influence, (0, length - len(fit.influence))) if fit else np.zeros(length) for fit in fits]
    )
    pulls /= np.maximum(np.linalg.norm(pulls, axis=1, keepdims=True), 1e-300)
    correlations = pulls @ pulls.T
    np.fill_diagonal(correlations, 1)
    margins = np.abs(own[1:] - own[0])
    spread = [np.sqrt(np.diag((np.outer(m, m) * correlations).cumsum(0).cumsum(1)).clip(0)) for m in margins]
    return np.asarray((numbers - own + own[0]).cumsum(1) + np.array([0 * spread[0], -spread[0], spread[1]]))


def _notes(effects: Mapping[int, Effect]) -> Iterator[Finding]:
    """Yield the first warning of each kind, for all the lags that drew one. No effect at some lags is no surprise."""
    for kind in dict.fromkeys(note.kind for each in effects.values() for note in each.notes):
        found = {lag: notes[0] for lag, each in effects.items() if (notes := [n for n in each.notes if n.kind == kind])}
        lag, note = next(iter(found.items()))
        if kind != "no path" or len(found) == len(effects):
            yield Finding(kind, _at(note, lag, list(found)), note.columns, note.options)


def _at(words: str, lag: int, lags: list[int]) -> str:
    start, found, end = words.rpartition(f" at lag {lag}")
    return f"{start} at {lags_text(lags)}{end}" if found else words
