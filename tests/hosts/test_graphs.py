"""pgmpy's graphs, as `compare` and `check` read them."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from kcipt_ci import check, discover
from kcipt_ci.graph.given import as_edges
from tests.helpers import perfect

TRUE = [("a", "c"), ("b", "c"), ("c", "d")]


@pytest.fixture
def base(need):
    need("pgmpy")
    return need("pgmpy.base")


@pytest.fixture
def models(need):
    need("pgmpy")
    return need("pgmpy.models")


def read(graph):
    return set(as_edges(graph, list("abcd"), "truth").itertuples(index=False, name=None))


def test_every_class_that_holds_a_dag(base, models, fork):
    found, expected = discover(fork), check(fork, TRUE).tests
    classes = [base.DAG, base.PDAG, base.ADMG, models.DiscreteBayesianNetwork, models.LinearGaussianBayesianNetwork]
    marked = [("c", "a", ">", "-"), ("b", "c", "-", ">"), ("d", "c", ">", "-")]
    for graph in (*(make(TRUE) for make in classes), models.SEMGraph(TRUE), base.MAG(marked)):
        assert found.compare(graph) == (1, 1, 1, 0) and check(fork, graph).tests.equals(expected)
    assert read(models.NaiveBayes(["b", "c"], "a")) == {("a", "b", "-->"), ("a", "c", "-->")}
    assert read(base.SimpleCausalModel("a", "c", mediators="b")) == {("a", "b", "-->"), ("b", "c", "-->")}


def test_undirected_edges(base, models, chain):
    found, lines = discover(chain), [("a", "b"), ("b", "c")]
    graphs = [base.PDAG([], lines), base.DAG(lines).to_pdag(), base.MAG([(*line, "-", "-") for line in lines])]
    for graph in (*graphs, base.UndirectedGraph(lines), models.DiscreteMarkovNetwork(lines)):
        assert found.compare(graph) == (1, 1, 1, 0) and check(chain, graph).holds


def test_bidirected_edges_and_circles(base, models, fork):
    arcs, expected = [("a", "b"), ("d", "c")], {("a", "b", "-->"), ("b", "c", "<->"), ("d", "c", "-->")}
    mag = base.MAG([("a", "b", "-", ">"), ("b", "c", ">", ">"), ("d", "c", "-", ">")])
    assert read(mag) == {("a", "b", "-->"), ("b", "c", "<->"), ("c", "d", "<--")}
    assert read(base.ADMG(arcs, [("b", "c")])) == read(models.SEMGraph(arcs, err_corr=[("b", "c")])) == expected
    pag = base.AncestralBase([("a", "b", "o", ">"), ("b", "c", ">", ">"), ("c", "d", ">", "o")])
    assert perfect("ab Lb Lc dc", "fci").compare(pag) == (1, 1, 1, 0)
    assert check(fork, mag).tests.equals(check(fork, [*arcs, ("b", "<->", "c")]).tests)
    with pytest.raises(ValueError, match="'a' o-> 'b', which no DAG has"):
        check(fork, pag)


def test_a_dynamic_network(models, rng):
    network = models.DynamicBayesianNetwork([(("a", 0), ("b", 1)), (("b", 0), ("c", 0))])
    assert read(network) == {("a", "b", "-->", 1), ("b", "c", "-->", 0)}
    a, b, c = rng.normal(size=(3, 300))
    table = pd.DataFrame({"a": a, "b": np.roll(a, 1) + b, "c": np.roll(a, 1) + b + c})
    assert check(table, network).tests.equals(check(table, [("a", "b", 1), ("b", "c", 0)]).tests)


def test_a_latent_variable_is_unmeasured_unless_the_table_has_it(base, models, rng):
    for make in (base.DAG, base.ADMG, models.DiscreteBayesianNetwork, models.SEMGraph):
        assert read(make([("c", "a"), ("c", "b")], latents={"c"})) == {("c", "a", "-->"), ("c", "b", "-->")}
        graph = make([("u", "a"), ("u", "b"), ("a", "c")], latents={"u"})
        assert read(graph) == {("a", "b", "<->"), ("a", "c", "-->")}
        checked = check(pd.DataFrame(rng.normal(size=(100, 3)), columns=list("abc")), graph, alpha=0.001)
        assert checked.tests[["x", "y", "given"]].to_numpy().tolist() == [["b", "c", ("a",)]]


def test_dagitty_text_opens_in_pgmpy(base, fork, tmp_path):
    discover(fork).save(tmp_path / "g.dagitty")
    assert set(base.DAG.from_dagitty(filename=tmp_path / "g.dagitty").edges) == {("a", "c"), ("b", "c"), ("c", "d")}


def test_what_is_refused(base, models, need):
    factors = models.FactorGraph()
    factors.add_edge("a", need("pgmpy.factors.discrete").DiscreteFactor(["a"], [2], [1, 1]))
    renamed = nx.relabel_nodes(nx.Graph(base.MAG([("x", "b", "-", ">")])), {"x": "a"})
    for graph, message in [
        (base.ADMG([("a", "b")], [("a", "b")]), "by both '-->' and '<->'"),
        (renamed, "as after renaming"),
        (factors, "not among the variables"),
        (models.JunctionTree([(("a", "b"), ("b", "c"))]), "not among the variables"),
        (models.MarkovChain(["a"], [2]), "must be .source, target. pairs"),
        (models.SEMGraph(TRUE).to_lisrel(), "must be .source, target. pairs"),
    ]:
        with pytest.raises(ValueError, match=f"^truth.*{message}"):
            read(graph)
