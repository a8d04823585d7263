"""A result as the text that `print` shows."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from kcipt_ci.graph.edges import HIDDEN, direction
from kcipt_ci.graph.labels import probability
from kcipt_ci.record.evidence import DOUBT, partner_texts, partners_of
from kcipt_ci.record.record import Record
from kcipt_ci.report.style import probability_text

_FOOTNOTES = {  # only a file of 0.5 has an arrow by pattern
    "shape": ("*", "Rests on the shape of the data, which assumes more than independences do."),
    "score": ("**", "Rests on the weighed evidence of the fitted graphs, with no confirmed collider or shape."),
    "pattern": ("***", "Rests on how causes and effects tend to look in measured tables. The score cannot tell."),
}


def headline(record: Record) -> str:
    level = f"alpha {record.alpha:g}" if record.fdr is None else f"fdr {record.fdr:g} (alpha {record.alpha:.2g})"
    scope = "" if record.target is None else f"at {record.target} "
    return (
        f"{record.algorithm.upper()} at {level}: {len(record.edges)} edges {scope}among {len(record.names)} variables, "
        f"from {len(record.tests):,} tests on {record.reading.rows:,} rows"
    )


def text(record: Record, shown: int) -> str:
    """List the first `shown` edges. A collider's partners are named if no arrow from one of them is listed."""
    count, lagged = len(record.edges), bool(record.lags)
    rows = record.evidence.head(shown).to_dict("records")
    lines = [headline(record)]
    arrows = {_label(row, lagged) for row in rows if row["kind"].endswith(">")}
    texts = [f"{r['source']} {r['kind']} {r['target']}" + (f" (lag {r['lag']})" if r["lag"] else "") for r in rows]
    width = max(map(len, texts), default=0)
    for edge, row in zip(texts, rows, strict=True):
        parts = ", ".join(filter(None, [_support(row), _chance(row), _hidden(row), _basis(row)]))
        if (partners := partners_of(row)) and arrows.isdisjoint((each, row["target"]) for each in partners):
            parts += f" with {' and '.join(partner_texts(row, lagged))}"
        if row.get(DOUBT):
            parts += f"; in doubt: {row[DOUBT]}"
        lines.append(f"  {edge:{width}}  {parts}")
    if count > shown:
        lines.append(f"  and {count - shown} more in .edges")
    lines += [" ".join(note) for basis, note in _FOOTNOTES.items() if any(row["basis"] == basis for row in rows)]
    if any(direction(row).leans for row in rows):
        lines.append("An edge that leans is open: the data cannot tell. If you know the order, pass it as tiers=.")
    lines += [f"Corrected: {correction}" for correction in record.corrections]
    for effect in record.valid_effects:
        lines += [f"{effect.title}: {effect.size}", *(f"  {line}" for line in effect.details)]
    if record.notes:
        lines.append(f"{len(record.notes)} warning{'s' * (len(record.notes) > 1)}")
    return "\n".join(lines)


def _label(row: Mapping[Hashable, Any], lagged: bool) -> tuple[Hashable, Hashable]:
    """Return an edge's ends, with the source in the form that a collider's partner has."""
    return (row["source"], row["lag"]) if lagged else row["source"], row["target"]


def _chance(row: Mapping[Hashable, Any]) -> str:
    way, chance = direction(row), probability_text(row)
    if way.leans:
        cause, effect = (row["source"], row["target"])[:: way.way]
        return f"leans {cause} to {effect} with probability {chance}"
    if chance:
        return f"cause with probability {chance}" if HIDDEN in row else f"arrow's probability {chance}"
    return "no leaning" if way.is_open and row["kind"] != "<->" and not np.isnan(way.probability) else ""


def _hidden(row: Mapping[Hashable, Any]) -> str:
    """Describe the probability of a hidden cause. Exactly 0 or 1 comes from knowledge, and shows in the marks."""
    chance = row.get(HIDDEN, np.nan)
    return f"only a hidden cause with probability {probability(chance)}" if 0 < chance < 1 else ""


def _basis(row: Mapping[Hashable, Any]) -> str:
    basis = row["basis"]
    return f"by {basis}" + (f" {_FOOTNOTES[basis][0]}" if basis in _FOOTNOTES else "") if basis else ""


def _support(row: Mapping[Hashable, Any]) -> str:
    """Describe an edge's p-values, strength and frequencies. A file of an earlier release lacks some of them."""
    known = {name: value for name, value in row.items() if isinstance(value, int | float) and not np.isnan(value)}
    parts = [f"p = {known['pvalue']:.2g}" if "pvalue" in known else "not tested"]
    if "restored_pvalue" in known:
        parts.append(f"restored at p = {known['restored_pvalue']:.2g}")
    if "qvalue" in known:
        parts.append(f"q = {known['qvalue']:.2g}")
    if "strength" in known:
        parts.append(f"strength {known['strength']:.2f}{_sign(row)}")
    if "frequency" in known:
        parts.append(f"adjacent in {known['frequency']:.0%} of subsamples")
    if "direction_frequency" in known:
        parts.append(f"as drawn in {known['direction_frequency']:.0%}")
    return ", ".join(parts)


def _sign(row: Mapping[Hashable, Any]) -> str:
    if not (symbol := {1: "+", -1: "-"}.get(row["sign"])):
        return ""
    levels = [f"{row[end]} = {level}" for end in ("source", "target") if (level := row.get(f"{end}_level"))]
    return f" ({symbol} for {' and '.join(dict.fromkeys(levels))})" if levels else f" ({symbol})"
