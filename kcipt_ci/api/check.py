"""`check`: test what a user's own DAG implies."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from kcipt_ci._utils.findings import Finding, warn
from kcipt_ci._utils.validation import as_list, listing
from kcipt_ci.api import strengths, verdict
from kcipt_ci.api.discovery import Discovery, opened, record_of
from kcipt_ci.api.run import open_log
from kcipt_ci.api.spec import Spec
from kcipt_ci.api.study import prepare
from kcipt_ci.data import timeline
from kcipt_ci.detect import outcomes
from kcipt_ci.effect.model import Model
from kcipt_ci.graph import diagram
from kcipt_ci.graph.given import longest_lag
from kcipt_ci.graph.nodes import ROW_NUMBER
from kcipt_ci.oracle.engine import Path
from kcipt_ci.oracle.workers import Workers
from kcipt_ci.record.model import build as build_model
from kcipt_ci.search import implied
from kcipt_ci.search.clock import Clock

_NOT_IN_THE_SPEC = ("table", "dag", "latent", "related", "options")


def check(
    table: Any,
    dag: Any,
    *,
    alpha: float = 0.05,
    latent: Any = None,
    related: Any = None,
    categorical: Any = None,
    groups: Mapping[Hashable, Any] | None = None,
    cluster: Hashable | None = None,
    as_is: Any = None,
    max_lag: int | str | None = None,
    lags: Sequence[int] | None = None,
    time: Hashable | None = None,
    runs: Hashable | None = None,
    context: Hashable | None = None,
    trend: bool | None = None,
    season: float | Sequence[float] | None = None,
    filled: Any = None,
    mask: Any = None,
    n_jobs: int = 1,
    progress: bool | None = None,
    cache_path: Path | None = None,
    cache_bytes: int | None = None,
    **options: Any,
) -> verdict.Verdict:
    """Test whether the data contradict a DAG.

    Parameters
    ----------
    table : DataFrame, dict or array_like
        As for `discover`. Every column is a node, so one that the DAG does not name is taken to have no edges.
    dag : list of tuples, graph, str or path
        (source, target) pairs, or anything else that `Discovery.compare` takes.
        Undirected edges stand for any directions that make no new collider. A time series' edges are (source,
        target, lag). A hidden common cause is (a, "<->", b), or a node that dagitty's text or pgmpy calls latent.
    latent : list of names, optional
        Further nodes of the DAG that are unmeasured.
    related : list of names, optional
        Variables that may cause each other in any way, and share hidden causes; or a list of such lists.
    alpha : float
        The chance, over all the tests together, of rejecting a true DAG.
    max_lag : int or "auto", optional
        How far back to look for missing links. The default is the DAG's longest lag.
    categorical : list of names, optional
        Columns whose numbers are codes of categories. This and all the following options are as for `discover`.
    groups : dict, optional
        Names for lists of columns that are one node each.
    cluster, time, runs, context : name, optional
        The columns that label the clusters, the times, the runs and the conditions.
    lags : list of int, optional
        The lags at which to look for missing links, in place of all up to `max_lag`.
    trend : bool, optional
        Whether each series may have a smooth trend.
    season : float, list of float or False, optional
        The periods of the series' cycles, in steps.
    filled : list of names or False, optional
        The series whose interpolated or repeated cells are to be left out.
    mask : array_like or name, optional
        The rows of a time series that may be targets.
    as_is : str or list of str, optional
        Kinds of finding to neither correct nor refuse: "spelling", "missing code", "totals", "repeated rows",
        "clustered rows" or "missingness".
    n_jobs, cache_bytes : int
        The number of processes, and the most memory for cached work in each.
    progress : bool, optional
        Whether to show a bar on stderr.
    cache_path : path, optional
        A file in which the tests' results are saved as they come, for later runs.
    **options : dict
        Those of `kcipt`.

    Returns
    -------
    Verdict
        Whether the DAG `holds`, the `tests` behind that, and the methods `adjustment_set` and `effect`.

    Notes
    -----
    Each pair without an edge is tested given the parents of both (Shipley 2000). If some of those parents are
    unmeasured, the pair is tested given ancestors that separate the two. The p-values are corrected by Holm's method.
    Equivalent DAGs imply the same independences, and a needless edge implies none, so `holds` confirms neither the
    directions nor the edges.

    Examples
    --------
    >>> import numpy as np
    >>> from kcipt_ci import check
    >>> a, b, c = np.random.default_rng(0).normal(size=(3, 300))
    >>> table = {"a": a, "b": a + b, "c": a + b + c}
    >>> check(table, [("a", "b"), ("b", "c")]).holds, check(table, [("a", "b"), ("a", "c")]).holds
    (True, False)
    """
    keywords = {name: value for name, value in locals().items() if name not in _NOT_IN_THE_SPEC}
    dag = list(dag) if isinstance(dag, Iterator) else opened(dag)
    if max_lag is None and lags is None:
        first, *others = timeline.as_frames(table)
        table = [first, *others] if others else first  # a lazy table is computed only once
        keywords |= lags_of(dag, [name for name in first if name not in (time, runs, cluster)])
    spec = replace(Spec.from_keywords(keywords, options), is_fixed=True)
    record = record_of(dag) if isinstance(dag, Discovery) else None
    if record is not None:
        if record.search.gives_pag or record.target is not None:
            raise ValueError("dag is a PAG, or one target's edges, and implies no DAG. Pass the edges of a whole DAG.")
        if ROW_NUMBER in record.names:  # the table needs that column again
            spec = replace(spec, algorithm=record.algorithm)
        dag = record.edges
    study = prepare(table, spec)
    nodes, engine = study.nodes, study.engine()
    drawn = diagram.read(dag, nodes.in_table_order(), nodes.lags, latent, related)
    tests, open_ends = implied.tests(drawn, nodes, study.problem.variables)
    spec.check_level(alpha / max(len(tests), 1), "After the correction for multiplicity: ")
    with Workers(study.table, n_jobs) as workers:
        runner = open_log(
            study, engine, workers, alpha, {}, Clock(None, "More workers shorten it: see n_jobs=.", ["n_jobs"])
        ).runner
        results = {runner.as_run(test): result for test, result in runner.run(tests, "implied independences").items()}
    measure, model = partial(strengths.link_sizes, study, engine), Model.from_diagram(drawn, nodes.lags)
    if record is not None and not (as_list(latent) or as_list(related)) and set(record.names) <= set(model.names):
        # A search's graph is no surer for being checked, so its effects keep its knowledge and its unsure edges.
        model = replace(build_model(record), names=model.names, lags=model.lags)
    found = verdict.judge(study, results, alpha, measure, model)
    if open_ends:
        names = list(map(nodes.name, open_ends))
        message = (
            f"Every way to direct dag's undirected edges at {listing(names)} makes a new collider "
            "with the past, so only what holds for all directions was tested. Direct them to test the rest."
        )
        found.notes.append(Finding("untested", message, names))
    warn(*found.notes)
    found.notes[:0] = outcomes.warned(study.notes)
    return found


def lags_of(dag: Any, names: Sequence[Hashable] = ()) -> dict[str, Any]:
    """Return `lags` or `max_lag` as a keyword if the DAG has lagged edges, so that the table is read as a series."""
    if isinstance(dag, Discovery):
        return {"lags": lags} if (lags := record_of(dag).lags) else {}
    return {"max_lag": longest} if (longest := longest_lag(dag, names)) else {}
