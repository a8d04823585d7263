"""A result as one web page that needs no other file. `page.html` is its template."""

import html
import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from importlib.resources import files
from numbers import Integral, Real
from string import Template
from typing import Any

import pandas as pd

from kcipt_ci.graph.edges import HIDDEN, PROBABILITIES, PROBABILITY
from kcipt_ci.graph.labels import labels, printable, probability
from kcipt_ci.graph.marks import ARROW, marks_of
from kcipt_ci.record.effects import KeptEffect
from kcipt_ci.record.evidence import DOUBT, LEVELS, PARTNERS, partner_texts
from kcipt_ci.record.plain import plain
from kcipt_ci.record.reading import Data, Layout
from kcipt_ci.record.record import Record
from kcipt_ci.report import history, layout, plot, scatter, summary

_ABOUT_COLUMNS = {
    (*LEVELS,): " At a category of two levels, the sign refers to the level that is listed.",
    (PROBABILITY,): " The direction's probability is the chance that the source is the cause, for an open edge too.",
    (HIDDEN,): " A hidden cause's probability is the chance that neither end causes the other.",
    ("restored_pvalue",): " A restored edge was removed by one test, but the score and a further test support it.",
    (PARTNERS,): " An arrow a → b by “collider” rests on a → b ← c. Each such c is listed, even if its edge is open.",
    (DOUBT,): " The warnings explain each doubt.",
}


def render(record: Record, picture: str, data: Data | None) -> bytes:
    """`picture` is the graph as an SVG document. Without the `data` there are no scatter plots."""
    lagged, effects = bool(record.lags), record.valid_effects
    label = {name: _text(text) for name, text in labels(record.names).items()}
    edges, columns = layout.records(record.names, record.evidence), _columns(record.evidence, lagged)
    edges = [edge | {PARTNERS: ", ".join(partner_texts(edge, lagged))} for edge in edges]
    page = Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
        summary=_text(summary.headline(record)),
        warnings=_items(record.notes) or '<li class="none">None.</li>',
        effects="<h2>Effects</h2>" * bool(effects) + "".join(map(_effect, effects)),
        corrections=f"<h2>Corrections</h2><ul>{_items(record.corrections)}</ul>" if record.corrections else "",
        series=_series(record, data, edges, label) if lagged else "",
        picture=picture[picture.index("<svg") :],
        columns="".join(text for names, text in _ABOUT_COLUMNS.items() if set(names) & set(columns)),
        header="".join(f'<th scope="col"><button>{_text(name)}</button></th>' for name in columns),
        rows="\n".join(_row(i, edge, columns, label, data is not None) for i, edge in enumerate(edges)),
        plots="\n".join(_plots(data, edges, label)),
        methods="\n".join(f'<tr><th scope="row">{_text(k)}</th><td>{_text(v)}</td></tr>' for k, v in _methods(record)),
    )
    return page.encode()


def _text(value: object) -> str:
    return html.escape(printable(value))


def _items(lines: Sequence[str]) -> str:
    return "".join(f"<li>{_text(line)}</li>" for line in lines)


def _series(record: Record, data: Data | None, edges: list[dict[str, Any]], label: Mapping[Hashable, str]) -> str:
    label = {name: label[name] for name in record.names}
    return (
        f"<h2>Strength by lag</h2><p>A blank is a lag with no edge.</p>{history.strengths(edges, record.lags, label)}"
        f"<h2>Series</h2><p>Time runs across, and the runs follow each other.</p>{''.join(history.series(data, label))}"
    )


def _effect(effect: KeptEffect) -> str:
    details, notes = _items(effect.details), _items(effect.notes)
    heading = f"<h3>{_text(effect.title)}: {_text(effect.size)}</h3>"
    svg = plot.render_effect(effect.overlaps, effect.curves, "svg") if effect.overlaps or effect.curves else b""
    picture = "".join(svg.decode().partition("<svg")[1:])
    return f'<section class="effect">{heading}<ul>{details}</ul><ul class="warnings">{notes}</ul>{picture}</section>'


def _columns(edges: pd.DataFrame, lagged: bool) -> list[str]:
    """Return the columns to show in the table of edges, leaving out those that are blank in every row."""

    def is_shown(name: str) -> bool:
        if name in (*LEVELS, DOUBT):
            return any(isinstance(level, str) and level for level in edges[name])
        if name == PARTNERS:
            return any(edges[name])
        if name == "lag":
            return lagged
        return name in ("source", "target") or edges.empty or bool(edges[name].notna().any())

    return list(filter(is_shown, edges.columns))


def _row(number: int, edge: dict[str, Any], columns: list[str], label: Mapping[Hashable, str], plotted: bool) -> str:
    cells = []
    for column in columns:
        value = edge[column]
        if column in ("source", "target"):
            cells.append(f"<td>{label[value]}</td>")
        elif column == "kind" and plotted:
            cells.append(f'<td><a href="#edge-{number}">{_text(value)}</a></td>')
        elif pd.isna(value) is True:
            cells.append("<td></td>")
        elif column in PROBABILITIES:
            cells.append(f'<td data-value="{float(value)!r}">{_text(probability(value))}</td>')
        elif isinstance(value, Real):
            shown = f"{value:,}" if isinstance(value, Integral) or value == round(value) else f"{value:.3g}"
            shown = f"{value:+.0f}" if column == "sign" and value else shown.removesuffix(".0")
            cells.append(f'<td data-value="{float(value)!r}">{shown}</td>')
        else:
            cells.append(f"<td>{_text(value)}</td>")
    return f"<tr>{''.join(cells)}</tr>"


def _plots(data: Data | None, edges: list[dict[str, Any]], label: Mapping[Hashable, str]) -> Iterator[str]:
    if data is None:
        yield "<p>This result was opened from a file, which holds no data to plot.</p>"
        return

    def named(name: Hashable, lag: int) -> str:
        return label[name] + (f" (lag {lag})" if lag else "")

    for number, edge in enumerate(edges):
        source, target = (edge["source"], edge["lag"]), (edge["target"], 0)
        into = [each for each in edges if each["target"] is edge["target"] and marks_of(each["kind"])[1] is ARROW]
        others = [(each["source"], each["lag"]) for each in into if each is not edge]
        x, y = data.values(*source), data.values(*target)
        x_levels, y_levels = (data.levels(name) for name, _ in (source, target))
        panels = [(scatter.svg(x, y, x_levels, y_levels), "Unadjusted")]
        if left := scatter.adjusted(x, y, [data.values(*other) for other in others]):
            panels.append(
                (
                    scatter.svg(*left, x_levels if x[1] else None),
                    "Less the fit on " + ", ".join(named(*other) for other in others),
                )
            )
        yield (
            f'<section id="edge-{number}"><h3>{named(*source)} <code>{_text(edge["kind"])}</code> {named(*target)}</h3>'
            + "".join(f"<figure>{svg}<figcaption>{caption}</figcaption></figure>" for svg, caption in panels)
            + "</section>"
        )


def _methods(record: Record) -> Iterator[tuple[str, str]]:
    yield from (("algorithm", record.algorithm), ("alpha", f"{record.alpha:g}"))
    yield from (("corrected", correction) for correction in record.corrections)
    if flags := {key: each for key, each in vars(record.reading.file).items() if each != getattr(Layout, key)}:
        yield "file read with", json.dumps(flags, ensure_ascii=False)
    if not (made := plain(record.provenance)):
        yield "options and versions", "The file that this result came from does not record them."
        return
    settings = made.pop("arguments", {}) | made.pop("options", {})
    if settings.get("alpha") != record.alpha:  # `fdr` lowered it
        settings["first alpha"] = settings.get("alpha")
    for name, value in settings.items():
        if name not in ("algorithm", "alpha") and value not in (None, [], {}):
            shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield "seed (rng)" if name == "rng" else name, shown
    for name, value in made.items():
        shown = ", ".join(f"{key} {item}" for key, item in value.items()) if isinstance(value, dict) else str(value)
        if value:
            yield name.replace("_", " "), shown
