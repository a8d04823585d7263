"""Run the search of a study and build its record. Engines and workers live only for the duration of the search."""

from dataclasses import replace
from functools import partial

from kcipt_ci._utils.findings import Finding, warn
from kcipt_ci.api import bootstrap, memory, provenance, strengths
from kcipt_ci.api.lagged_tester import LaggedTester
from kcipt_ci.api.spec import Spec
from kcipt_ci.api.study import Study
from kcipt_ci.citest import shortcut
from kcipt_ci.citest.result import Result
from kcipt_ci.detect import outcomes
from kcipt_ci.oracle import missingness
from kcipt_ci.oracle.engine import Engine
from kcipt_ci.oracle.workers import Workers
from kcipt_ci.record import doubts, evidence
from kcipt_ci.record.record import Record
from kcipt_ci.search import fdr
from kcipt_ci.search.clock import Clock, Stopped
from kcipt_ci.search.log import Log
from kcipt_ci.search.problem import Outcome, Problem
from kcipt_ci.search.progress import Progress
from kcipt_ci.search.runner import Runner, Test
from kcipt_ci.search.score.sample import Sample

# The results of tests so far: by subsample, where 0 is the whole table, and by whether the shortcut was turned off.
Known = dict[tuple[int, bool], dict[Test, Result]]


def start_clock(spec: Spec) -> Clock:
    options = ["time_limit", *["bootstrap"] * bool(spec.bootstrap)]
    # Without lags, a hybrid search spends its time on its score, which neither max_depth nor n_jobs speeds up.
    is_scored = spec.search.weighs_directions and not spec.lagged
    ways = ["a lower bootstrap="] * bool(spec.bootstrap) + (["fewer rows"] if is_scored else ["max_depth=", "n_jobs="])
    remedy = f"time_limit= returns the graph so far. To shorten the search, use {', '.join(ways)} or fewer columns."
    limit = None if spec.time_limit is None else float(spec.time_limit)
    return Clock(limit, remedy, options if is_scored else [*options, "max_depth", "n_jobs"])


def run(study: Study, known: Known, clock: Clock) -> Record:
    spec, engine, progress = study.spec, study.engine(), Progress(study.spec.progress, clock=clock)
    samples: list[Outcome] = []
    with Workers(study.table, spec.n_jobs) as workers:
        outcome = _search(study, engine, workers, known, 0, clock)
        outcome = replace(outcome, varying=strengths.by_context(study, outcome))
        sizes, notes = dict[Test, evidence.Size](), [*outcome.notes, *doubts.about_edges(outcome)]
        try:
            if outcome.is_finished:
                notes += doubts.by_chance(outcome) if spec.fdr is None else []
                notes += bootstrap.notes(study)
                sizes = strengths.edge_sizes(study, engine, outcome, workers.tester, progress)
                for rows in progress.each(bootstrap.subsamples(study), spec.bootstrap, "bootstrap", "subsample"):
                    sample = _search(study, study.engine(rows), workers, known, len(samples) + 1, clock)
                    if not sample.is_finished:
                        clock.check()
                    samples.append(sample)
        except Stopped as stopped:
            undone = ["no strength was measured"] * (not sizes and bool(outcome.graph.links))
            undone += [f"only {len(samples)} of the {spec.bootstrap} subsamples were searched"] * bool(spec.bootstrap)
            text = f"{stopped}. The graph is finished, but {' and '.join(undone)}."
            notes.append(Finding("unfinished", text, options=["time_limit"]))
    warn(*notes)
    problem, older = study.problem, memory.named(study.nodes, outcome.older)
    return Record(
        algorithm=spec.algorithm_name,
        alpha=float(outcome.alpha),
        fdr=None if spec.fdr is None else float(spec.fdr),
        names=study.variables,
        target=None if problem.target is None else study.nodes.name(problem.target),
        same_time=problem.same_time is not False,
        older=older,
        reading=study.reading,
        knowledge=problem.knowledge.by_name(),
        corrections=outcomes.corrections([*study.notes, *memory.notes(older), *doubts.by_imputing(outcome)]),
        notes=(*outcomes.warned(study.notes), *notes),
        **evidence.tables(outcome, samples, sizes, spec.search.weighs_hidden_causes),
        provenance=provenance.describe(study),
    )


def open_log(
    study: Study, engine: Engine, workers: Workers, alpha: float, known: Known, clock: Clock, sample: int = 0
) -> Log:
    """Return an empty log whose tests run on the engine's rows."""
    spec, nodes = study.spec, study.nodes
    if strict := bool(alpha < shortcut.LEVEL):  # a shortcut's p-value could then remove an edge
        engine = engine.with_options(shortcut=False)
    tester = LaggedTester(engine, workers, nodes) if nodes.max_lag else workers.tester(engine)
    if not nodes.max_lag and "missingness" not in spec.taken_as_is:
        tester = missingness.Corrected(tester, engine, len(study.observations.table.names))
    progress = Progress(spec.progress, f"subsample {sample} of {spec.bootstrap}, " if sample else "", clock)
    results = known.setdefault((sample, strict), {})
    return Log(Runner(nodes, tester, study.problem.knowledge.experiments, progress, results), alpha, spec.max_depth)


def _search(study: Study, engine: Engine, workers: Workers, known: Known, sample: int, clock: Clock) -> Outcome:
    spec = study.spec
    rows = partial(Sample, study.table, engine.times, study.nodes, engine.on, spec.test.rng)

    def search_at(problem: Problem, alpha: float) -> Outcome:
        spec.check_level(alpha, "fdr needs a lower level. ")  # the spec has checked its own alpha
        return spec.search.solve(problem, open_log(study, engine, workers, alpha, known, clock, sample), rows)

    alpha = float(spec.alpha)
    if spec.fdr is None:
        return search_at(study.problem, alpha)
    return fdr.control(search_at, study.problem, alpha, float(spec.fdr))
