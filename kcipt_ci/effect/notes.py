"""The warnings that go with an effect or an adjustment set, and the reasons why there is none."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.validation import listing
from kcipt_ci.data.components import are_long
from kcipt_ci.effect import linear
from kcipt_ci.effect.analysis import Analysis, Gap
from kcipt_ci.effect.estimand import MOST_GROUPS, POPULATIONS, Estimand
from kcipt_ci.effect.observations import MOST_LEVELS, Observations
from kcipt_ci.effect.question import Branch, Question
from kcipt_ci.graph.adjustment import NoAdjustmentError, OpenEdgeError
from kcipt_ci.graph.nodes import Arc

_MOST_INCOMPLETE = 0.1  # the share of the rows above which missing cells draw a warning
_PASS_ORDER = "Pass the order that you know as tiers= or required=."
_USE_INSTRUMENT = "an estimator for instrumental variables, such as two-stage least squares, can give the effect"


def _ends(question: Question) -> str:
    (treatment, lag), (outcome, _) = question.places[question.x], question.places[question.y]
    return f"{treatment!r} on {outcome!r}" + f" at lag {lag}" * bool(question.model.lags)


def _names(question: Question, nodes: Iterable[int] = ()) -> list[Hashable]:
    """Return the names of the treatment, the outcome and any further `nodes`."""
    return [question.places[node][0] for node in (question.x, question.y, *nodes)]


def _refusal(question: Question, reason: object, where: str = "") -> str:
    return f"There is no estimate of the effect of {_ends(question)}{f' for {where}' * bool(where)}: {reason}."


def _instruments(question: Question, remedy: str) -> str:
    found = [
        repr(question.label(node)) + f" (given {listing(map(question.label, given))})" * bool(given)
        for node, given in question.instruments().items()
    ]
    start = f" In the graph, {listing(found, quote=False)} {'move' if len(found) > 1 else 'moves'} the treatment"
    return f"{start} and can reach the outcome only through it. If you know that to be so, {remedy}." * bool(found)


def no_set(question: Question, reason: NoAdjustmentError) -> Finding:
    text = f"No adjustment set is sure to give the effect of {_ends(question)}: {reason}."
    options = ["required"] * isinstance(reason, OpenEdgeError)
    return Finding("no adjustment", text + _instruments(question, _USE_INSTRUMENT), _names(question), options)


def no_adjustment(question: Question, reason: NoAdjustmentError) -> Finding:
    text = _refusal(question, reason) + _instruments(question, _USE_INSTRUMENT)
    return Finding("no adjustment", text, _names(question), ["tiers"])


def too_little_data(question: Question, reason: object, where: str = "") -> Finding:
    return Finding("too little data", _refusal(question, reason, where), _names(question))


def no_overlap(question: Question, estimand: Estimand, gap: Gap) -> Finding:
    if estimand.levels or gap.possible:
        other = "one of the two treatments" if estimand.levels else "any dose but one"
        reason = f"the covariates give {gap.unseen:.0%} of the rows next to no chance of {other}"
        reason += f", and the arms differ most in {gap.most_apart}" * bool(gap.most_apart)
        offers = [f"{POPULATIONS[name] or ' over all rows'} (among={name!r})" for name in gap.possible]
        remedy = f"These data can give the effect{' or'.join(offers)}." if offers else "No population has both."
    elif None in estimand.pairs.values():
        reason, remedy = "the covariates all but fix the treatment", "Exclude any that is only a copy or a part of it."
    else:
        reason = f"{gap.unseen:.0%} of the rows have next to no chance of that dose, or of the reference"
        remedy = "Choose doses nearer to the usual one, or leave out at= for the effect of one unit more."
    remedy += _instruments(question, "it is an instrument, and need not be adjusted for: pass it as exclude=")
    return Finding(
        "no overlap", f"{_refusal(question, reason, gap.label)} {remedy}", _names(question), ["among", "at", "exclude"]
    )


def open_edges(question: Question, deciding: Sequence[Arc], may_be_reversed: bool) -> Finding:
    first, *others = (question.describe(edge, "–") for edge in deciding)
    remedy = f"The direction of {first} would settle it"
    if others:
        remedy = f"The direction of {first} matters most, and with {listing(others, quote=False)} would settle it"
    return Finding(
        "open edges",
        f"Edges that are open, or only likely in their direction, allow several adjustments for the effect of "
        f"{_ends(question)}, and the interval covers them all"
        f"{', and no effect, since the outcome may be the cause' * may_be_reversed}. {remedy}. {_PASS_ORDER}",
        _names(question, (node for edge in deciding for node in edge)),
        ["tiers", "required"],
    )


def open_order(question: Question) -> Finding:
    text = f"The interval for the effect of {_ends(question)} reaches no effect, since the outcome may be the cause."
    return Finding("open edges", f"{text} {_PASS_ORDER}", _names(question), ["tiers", "required"])


def no_path(question: Question, is_reversed: bool) -> Finding:
    end = ". A missing edge is no proof of no effect, so it is estimated all the same."
    if is_reversed:
        end = ": by what you gave, the outcome comes first."
    return Finding(
        "no path", f"The graph has no path that could carry an effect of {_ends(question)}{end}", _names(question)
    )


def unsure_edges(question: Question, branch: Branch) -> Iterator[Finding]:
    edges = question.unsure_edges(branch)
    texts = [f"{edge[0]!r} {edge[2]} {edge[1]!r} ({question.model.unsure[edge]})" for edge in edges]
    if texts:
        yield Finding(
            "unsure edges",
            f"The adjustment for the effect of {_ends(question)} rests on unsure edges: "
            f"{listing(texts, quote=False)}. Pass the order that you know as tiers=.",
            (name for edge in edges for name in edge[:2]),
            ["tiers"],
        )


def by_context(question: Question, data: Observations, adjusted: Collection[int] | None) -> Iterator[Finding]:
    if adjusted is not None and data.context is not None:
        cause, effect, *held = (question.places[node] for node in (question.x, question.y, *adjusted))
        if slopes := linear.slopes_by_context(data, cause, effect, held):
            remedy = f" Pass by={data.context.name!r} for each." * (data.context.nunique() <= MOST_GROUPS)
            yield Finding(
                "mean of levels",
                f"The effect of {_ends(question)} differs between the levels of {data.context.name!r}, with slopes of "
                f"{slopes}. The estimate is only their mean.{remedy}",
                _names(question),
                ["by"] * bool(remedy),
            )


def about_rows(
    question: Question, data: Observations, estimand: Estimand, adjusted: Collection[int], analyses: Sequence[Analysis]
) -> Iterator[Finding]:
    for where, reason in dict(each for analysis in analyses for each in analysis.shortages).items():
        yield too_little_data(question, reason, where)
    for gap in {gap.label: gap for analysis in reversed(analyses) for gap in analysis.gaps}.values():
        yield no_overlap(question, estimand, gap)
    if any(each.is_thin for each in analyses) and not (data.timeline and estimand.among == "overlap"):
        yield Finding(
            "poor overlap",
            f"Overlap is poor for the effect of {_ends(question)}: in some rows the covariates leave the treatment "
            "little room to vary, so there the estimate leans on a model of the outcome."
            + " among='overlap' leans on it less."
            * (estimand.among != "overlap" and (bool(estimand.levels) or None in estimand.pairs.values())),
            _names(question),
            ["among"],
        )
    names = [name for name in question.model.names if name in _names(question, adjusted)]
    if (share := max(each.incomplete for each in analyses)) > _MOST_INCOMPLETE:
        yield Finding(
            "incomplete rows",
            f"For the effect of {_ends(question)}, {share:.0%} of the rows lack a cell"
            f"{', or a step at some lag' * bool(data.timeline)}. The estimate allows for that if the recorded columns "
            "explain what is missing. If the missing values themselves do, it is biased.",
            (name for name in names if not data.has((name, 0)).all()),
        )
    if data.timeline and not are_long(data.timeline.level):
        yield Finding(
            "short runs",
            f"The context has many levels with few steps each, so the effect of {_ends(question)} is approximate, and "
            "its interval may be too narrow. Compare it with an estimator for dynamic panels.",
            _names(question),
        )
    if wide := list(filter(data.has_many_levels, names)):
        yield Finding(
            "rare levels",
            f"Only the {MOST_LEVELS + 1} commonest levels of {listing(wide)} are adjusted for. The others count as the "
            "commonest, so confounding may remain. Merge the rare levels.",
            wide,
        )
