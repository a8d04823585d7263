"""What we write means the same in dagitty, and what the releases wrote still opens."""

import re
from itertools import combinations, pairwise, product
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from benchmarks import soundness
from benchmarks.adjustment import validity
from kcipt_ci import discover
from kcipt_ci.graph.dagitty import as_dagitty
from kcipt_ci.graph.edges import COLUMNS
from kcipt_ci.graph.given import as_edges

RELEASED = Path(__file__).parents[1] / "released" / "a634269"
AWKWARD = ["node", "graph", "node_", "edge", "a\\", "a_", 'q\\"r', 'say "größe"', "two\r\nlines", "t\tb", "x", "x(t-1)"]
AWKWARD += ["constructor", "", "earlier steps", "trend", "a\\\\b", "%41", "[format_version=1]", "#x", "}"]
# A string as dagitty 0.3 reads it: no control character, and a backslash escapes only a quote.
STRING = r'"((?:\\"|[^"\x00-\x1f\x7f])*+)"'


def read(graph, names):
    return set(as_edges(graph, names, "truth").itertuples(index=False, name=None))


def written(rows, names, *arguments):
    return as_dagitty({name: str(name) for name in names}, pd.DataFrame(rows, columns=COLUMNS), False, *arguments)


def as_dagitty_sees(text):
    """Return the arcs, by a reader that knows none of our attributes."""
    graph = nx.DiGraph()
    for line in text.split("\n")[1:-2]:
        a, symbol, b = re.fullmatch(rf"{STRING}(?: \[[^]]*\]| (->|<-) {STRING})?", line).groups()
        graph.add_node(a) if not symbol else graph.add_edge(*(a, b)[:: 1 if symbol == "->" else -1])
    return graph


@pytest.mark.parametrize("lag", [0, 1])
def test_every_name_is_one_that_dagitty_takes_and_reads_back(lag):
    rows = [(a, b, "-->", lag) for a, b in pairwise(AWKWARD)]
    text = written(rows, AWKWARD, bool(lag), ["trend"] * lag)
    seen = as_dagitty_sees(text)
    assert len(seen) == len(AWKWARD) * (1 + 2 * lag) + 2 * lag and not {"node", "graph", "constructor"} & set(seen)
    assert read(text, AWKWARD) == {row[: 3 + lag] for row in rows}


def test_escapes_are_dagittys():
    names = ["C:\\new", "a\\\\b", 'q"r', "joined", "one line"]
    text = 'dag { "C:\\new" -> "a\\\\b" -> "q\\"r" -> "join" + "ed" -> "one \\\nline" }'
    assert read(text, names) == {(a, b, "-->") for a, b in pairwise(names)}


def test_a_set_that_is_valid_in_a_written_series_is_valid_in_its_whole_past():
    count = 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        window, names, _ = soundness.random_series(rng, False)
        links = [(a, b, lag) for (a, lag), (b, later) in window.edges if not later]
        rows = [(a, b, "---" if seed % 2 and not lag else "-->", lag) for a, b, lag in links]
        seen, truth = as_dagitty_sees(text := written(rows, names, True)), soundness.unroll(links, names, 8)
        assert not rows or read(text, names) == set(rows)
        ids = {(name, lag): f"{name}(t-{lag})" if lag else str(name) for name, lag in truth}
        places = [place for place in ids if ids[place] in seen]
        for x, y in product(places[::2], [(name, 0) for name in names]):
            if x != y and not nx.has_path(seen, ids[y], ids[x]):
                here, there = validity(seen, ids[x], ids[y]), validity(truth, x, y)
                parents = [place for place in places if seen.has_edge(ids[place], ids[x]) and place != y]
                for given in (z for size in (0, 1, len(parents)) for z in combinations(parents, size)):
                    is_valid = here([ids[place] for place in given])
                    assert there(given) or not is_valid
                    count += is_valid
    assert count > 300


def test_what_a_series_held_fixed_is_a_cause_of_every_node(rng, tmp_path):
    x, y = rng.normal(size=(2, 300))
    table = pd.DataFrame({"x": x, "y": np.roll(x, 1) + y, "site": np.arange(300) // 150})
    discover(table, max_lag=1, trend=True, context="site", alpha=0.001).save(path := tmp_path / "g.dagitty")
    assert set(as_dagitty_sees(path.read_text()).pred["y"]) == {"x(t-1)", "trend", "site"}
    assert read(path, ["x", "y"]) == {("x", "y", "-->", 1)}


def test_an_open_edge_that_dagitty_would_direct_is_an_arrow_each_way():
    rows = [("a", "b", "-->", 0), ("b", "c", "---", 0)]
    assert set(as_dagitty_sees(text := written(rows, "abc")).edges) == {("a", "b"), ("b", "c"), ("c", "b")}
    assert read(text, list("abc")) == {row[:3] for row in rows}
    assert written([*rows, ("a", "c", "-->", 0)], "abc").startswith("pdag")


def test_the_files_of_format_1_open():
    a, b, c, d, e, f = names = ["a\\", "node", 'say "größe"', "graph", "two\r\nlines", "tab\tand\\n"]
    expected = {(a, c, "-->"), (b, c, "-->"), (c, d, "-->"), (f, e, "---")}
    assert read(RELEASED / "dagitty_names.dagitty", names) == expected
    expected = {("a", "c", "o->"), ("b", "c", "o->"), ("c", "d", "-->"), ("e", "f", "o-o")}
    assert read(RELEASED / "dagitty_pag.dagitty", list("abcdef")) == expected
    expected = {("node", "w", "-->", 0), ("x", "node", "-->", 2), ("x", "x", "-->", 1)}
    assert read(RELEASED / "dagitty_series.dagitty", ["x", "node", "w"]) == expected
