"""A result as the text that `print` shows."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from kcipt_ci.report.result import Discovery


def text(found: "Discovery", shown: int) -> str:
    """List the first `shown` edges."""
    about, count = found._about, len(found.edges)
    level = f"alpha {found.alpha:g}" if about.fdr is None else f"fdr {about.fdr:g} (alpha {found.alpha:.2g})"
    scope = "" if about.target is None else f"at {about.target} "
    lines = [
        f"{about.algorithm.upper()} at {level}: {count} edges {scope}among "
        f"{len(about.names)} variables, from {len(found.tests):,} tests on {about.rows:,} rows"
    ]
    rows = found._drawn.head(shown).to_dict("records")
    texts = [f"{r['source']} {r['kind']} {r['target']}" + (f" (lag {r['lag']})" if r["lag"] else "") for r in rows]
    width = max(map(len, texts), default=0)
    for edge, row in zip(texts, rows, strict=True):
        basis = f", by {row['basis']}" + " *" * (row["basis"] == "shape") if row["basis"] else ""
        lines.append(f"  {edge:{width}}  {_support(row)}{basis}")
    if count > shown:
        lines.append(f"  and {count - shown} more in .edges")
    if any(row["basis"] == "shape" for row in rows):
        lines.append("* Rests on the shape of the data, which assumes more than independences do.")
    if found.notes:
        lines.append(f"{len(found.notes)} warning{'s' * (len(found.notes) > 1)}")
    return "\n".join(lines)


def _support(row: Mapping[Hashable, Any]) -> str:
    """A file of an earlier release lacks some of these."""
    known = {name: value for name, value in row.items() if isinstance(value, int | float) and not np.isnan(value)}
    parts = [f"p = {known['pvalue']:.2g}" if "pvalue" in known else "not tested"]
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
