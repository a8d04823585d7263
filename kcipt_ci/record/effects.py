"""An effect as a record keeps it."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.hashing import digest
from kcipt_ci.effect import result
from kcipt_ci.effect.diagnostics import Curve, Overlap
from kcipt_ci.effect.estimand import text
from kcipt_ci.effect.question import Question
from kcipt_ci.graph import edges as edge_table
from kcipt_ci.record.reading import Names

Figures = tuple[float | None, ...]


@dataclass(frozen=True, kw_only=True)
class KeptEffect:
    """An effect that was asked for. One from the file of an earlier release has only its words.

    Attributes
    ----------
    title, size, details, notes
        The effect in words.
    graph_hash, table_hash
        The graph and the table that it was estimated on.
    levels
        The labels of the estimates, if there are several: the subgroup, the treatment's level or dose, and the lag.
    estimate, low, high, robustness
        One number for each level, or just one. None stands for no estimate, and they are empty if there is none at all.
    adjusted_for
        The adjustment set behind `estimate`.
    overlaps, curves
        What its picture shows.
    """

    title: str
    size: str
    details: tuple[str, ...]
    notes: tuple[Finding, ...]
    graph_hash: str
    table_hash: str | None = None
    treatment: Hashable | None = None
    outcome: Hashable | None = None
    lag: int | None = None
    levels: tuple[str, ...] = ()
    estimate: Figures = ()
    low: Figures = ()
    high: Figures = ()
    robustness: Figures = ()
    difference_pvalue: float | None = None
    adjusted_for: Names | None = None
    overlaps: tuple[Overlap, ...] = ()
    curves: tuple[Curve, ...] = ()


def kept_effect(
    question: Question, effect: result.Effect, edges: pd.DataFrame, table_hash: str | None, searched: str | None
) -> KeptEffect:
    """`table_hash` is that of the effect's table, and `searched` that of the search's."""
    is_other, has_estimate = searched not in (None, table_hash), not np.isnan(effect.low).all()

    def numbers(figure: float | pd.Series) -> Figures:
        return tuple(None if np.isnan(each) else each for each in np.atleast_1d(figure).tolist() if has_estimate)

    return KeptEffect(
        title=effect.title,
        size=result.size(effect),
        details=(*result.details(effect), *["from another table than the search's"] * is_other),
        notes=tuple(effect.notes),
        graph_hash=graph_hash(edges),
        table_hash=table_hash,
        treatment=question.places[question.x][0],
        outcome=question.places[question.y][0],
        lag=None if "lag" in effect.table else question.lag,
        levels=tuple(map(text, effect.estimate.index)) if isinstance(effect.estimate, pd.Series) else (),
        estimate=numbers(effect.estimate),
        low=numbers(effect.low),
        high=numbers(effect.high),
        robustness=numbers(effect.robustness),
        difference_pvalue=effect.difference_pvalue if pd.notna(effect.difference_pvalue) is True else None,
        adjusted_for=effect.table["adjusted_for"].iloc[0] if has_estimate else None,
        overlaps=effect.overlaps,
        curves=effect.curves,
    )


def graph_hash(edges: pd.DataFrame) -> str:
    """Hash the edges and their marks, in whatever order and from whichever end they are written."""
    lines = []
    for source, target, kind, lag in edge_table.rows(edges):
        ways = [(str(source), kind, str(target)), (str(target), edge_table.mirrored(kind), str(source))]
        lines.append((ways[0] if lag else min(ways), float(lag)))
    return digest(ascii(sorted(lines)).encode()).hex()
