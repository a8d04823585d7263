"""An arrow by collider names the other cause, whose own arrow may not have been drawn."""

import numpy as np
import pandas as pd
import pytest

from kcipt_ci import discover, load
from tests.report.weighed import weighed


@pytest.mark.parametrize("c", ["<c>", ("c", 1), pd.Timestamp("2020"), 3], ids=str)
def test_a_partner_that_was_not_drawn_is_named(c, tmp_path):
    edges = {("a", "b"): (0.9, "collider"), (c, "b"): 0.6, ("b", "d"): (0.9, "rule")}
    found = weighed(edges, colliders=[("a", "b", c)], names=["a", "b", c, "d"])
    found.save(tmp_path / "g.json")
    for result in (found, load(tmp_path / "g.json")):
        assert dict(zip(result.evidence.source, result.evidence.collider_with, strict=True)) == {
            "a": (c,),
            c: (),
            "b": (),
        }
        assert f"by collider with {c}\n" in str(result)
    found.save(tmp_path / "g.html")
    page = (tmp_path / "g.html").read_text("utf-8")
    assert "Each such c is listed" in page and "<c>" not in page
    assert c != "<c>" or "<td>&lt;c&gt;</td></tr>" in page


@pytest.mark.parametrize("algorithm", ["pc", "fci", "hybrid"])
def test_print_names_a_partner_only_once_its_arrow_is_gone(fork, algorithm):
    found = discover(fork, algorithm=algorithm)
    assert found.evidence.collider_with.tolist() == [("b",), ("a",), ()] and "collider with" not in str(found)
    found.edges.loc[1, "kind"] = "---"
    assert found.evidence.collider_with.tolist() == [("b",), (), ()] and "by collider with b" in str(found)


def test_a_partner_in_a_series_has_its_lag(rng):
    x, y, z = rng.normal(size=(3, 500))
    found = discover({"x": x, "y": y + x + np.roll(z, 1), "z": z}, max_lag=1, same_time=True, alpha=0.001)
    assert found.evidence.collider_with.tolist() == [(("z", 1),), ()] and "collider with" not in str(found)
    found.edges = found.edges[:1]
    assert str(found).endswith("by collider with z (lag 1)")
