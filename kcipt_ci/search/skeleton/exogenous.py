"""Links between two variables that nothing causes. A PAG draws them as ↔, and a DAG has no edge for them."""

from kcipt_ci._utils.findings import Finding
from kcipt_ci._utils.validation import listing
from kcipt_ci.graph.knowledge import Knowledge
from kcipt_ci.search.log import Log
from kcipt_ci.search.skeleton.levels import Skeleton


def drop_links(log: Log, knowledge: Knowledge, skeleton: Skeleton) -> None:
    """Remove the links between two exogenous variables, unless hidden causes are allowed.

    A warning names each pair whose weakest significant test is still significant after Bonferroni's correction.
    """
    links = {link for link in skeleton.links if knowledge.both_exogenous(*link)}
    if knowledge.hidden_causes or not links:
        return
    skeleton.links -= links
    tests = sorted((t for t in log.results if t[0] in links and log.is_dependent(t)), key=lambda t: log.pvalue(*t))
    if dependent := log.clearly_dependent({test[0]: test for test in tests}, len(links)):
        pairs = listing(sorted(map(log.nodes.describe, dependent)), quote=False)
        text = (
            f"These pairs are dependent, but have no edge because neither end may have a cause: {pairs}. Adjust for "
            "one when you estimate the other's effects. If one may cause the other, remove that other from "
            "exogenous=. If they share a hidden cause, algorithm='fci' or 'hybrid-fci' draws that."
        )
        options = ["exogenous", "algorithm"]
        skeleton.notes.append(Finding("against knowledge", text, log.nodes.names_in(dependent), options))
