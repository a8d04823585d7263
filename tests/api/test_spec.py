"""Each option is declared once, and the signatures, the hints and the provenance agree with that."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kcipt_ci import Oracle, check, discover, kcipt
from kcipt_ci._utils.options import declared
from kcipt_ci.api.discovery import record_of
from kcipt_ci.api.spec import Spec
from kcipt_ci.search.algorithms import ALGORITHMS
from tests.helpers import edges

OF_THE_DAG = {"latent": None, "related": None}
DEFAULTS = {name: option.default for name, option in declared(Spec).items()}


def provenance(table, **options):
    return record_of(discover(table, max_depth=0, alpha=0.001, **options)).provenance


def test_the_signatures_follow_the_declarations():
    assert discover.__kwdefaults__ == DEFAULTS and check.__kwdefaults__.items() < (DEFAULTS | OF_THE_DAG).items()


@pytest.mark.parametrize("function", [discover, check])
def test_every_keyword_reaches_the_spec(function, monkeypatch):
    def stop(keywords, test_keywords):
        raise InterruptedError(keywords, test_keywords)

    monkeypatch.setattr(Spec, "from_keywords", stop)
    given = {name: object() for name in function.__kwdefaults__ if name not in OF_THE_DAG}
    with pytest.raises(InterruptedError) as stopped:
        function(*[None, []][: 1 + (function is check)], **given, rng=1)
    assert stopped.value.args == (given, {"rng": 1})


@pytest.mark.parametrize(
    ("typo", "meant"), [("max_lags", "max_lag"), ("tier", "tiers"), ("seed", "rng"), ("kernal", "kernel")]
)
def test_a_typo_gets_a_hint(chain, typo, meant):
    with pytest.raises(TypeError, match=f"Unknown option '{typo}'. Did you mean '{meant}'"):
        discover(chain, **{typo: 1})


def test_a_typo_in_the_keywords_of_one_test_gets_a_hint(chain):
    with pytest.raises(TypeError, match="Did you mean 'cluster'"):
        kcipt(chain.a, chain.b, clusters=chain.c)
    with pytest.raises(TypeError, match="Did you mean 'cache_path'"):
        Oracle(chain, cachepath="saved")


def test_check_neither_takes_nor_suggests_an_option_of_the_search(chain):
    with pytest.raises(TypeError, match=r"Unknown option 'bootstrap'. The options are alpha, ") as error:
        check(chain, [], bootstrap=2)
    assert str(error.value).count("bootstrap") == 1


def test_an_algorithm_is_only_its_record(fork, monkeypatch):
    monkeypatch.setitem(ALGORITHMS, "other", replace(ALGORITHMS["fci"], refuses=("tiers",)))
    found = discover(fork, algorithm="other")
    assert edges(found) == edges(discover(fork, algorithm="fci")) and found.to_matrix().loc["a", "c"] == 2
    with pytest.raises(ValueError, match="PAG"):
        found.to_dag()
    with pytest.raises(ValueError, match=r"algorithm='other' takes no tiers.*one of 'hybrid-fci', 'fci'\."):
        discover(fork, algorithm="other", tiers=[["a"]])
    with pytest.raises(ValueError, match="algorithm='cdnod' takes no lags"):
        discover(fork, algorithm="cdnod", lags=[1])


def test_the_provenance_has_what_changes_a_result_and_no_more(fork, tmp_path):
    tiers = [["a"], ["c"]]
    found = discover(fork, tiers=tiers, forbidden=iter([("d", "c")]))
    tiers.clear()
    assert provenance(fork, progress=False, cache_path=tmp_path / "saved") == provenance(fork)
    made = record_of(found.with_alpha(0.01)).provenance["arguments"]
    assert (made["alpha"], made["tiers"], made["forbidden"]) == (0.01, [["a"], ["c"]], [["d", "c"]])


def test_the_provenance_tells_masks_apart_in_every_form(rng):
    table, early = pd.DataFrame(rng.normal(size=(200, 2))), np.arange(200) < 150

    def recorded(table, mask):
        return provenance(table, max_lag=1, mask=mask)["arguments"]["mask"]

    forms = [early.tolist(), tuple(early), pd.Series(early)[::-1], pa.array(early), pl.Series(early)]
    assert all(recorded(table, mask) == recorded(table, early) for mask in forms)
    assert recorded([table[:100], table[100:]], [early[:100], early[100:]]) == recorded(table, early)
    assert recorded(table, early)["chosen"] == 150 and recorded(table, early) != recorded(table, early[::-1])
    first, second = (provenance(table.assign(m=mask), max_lag=1, mask="m") for mask in (early, early[::-1]))
    assert first != second


def test_the_provenance_tells_clusters_and_categories_apart(rng):
    table, rows = pd.DataFrame(rng.normal(size=(200, 2))), np.arange(200)
    first, renamed, other = (provenance(table.assign(g=g), cluster="g") for g in (rows // 10, -(rows // 10), rows % 20))
    assert first == renamed != other
    assert provenance(table.assign(k=rows % 3)) != provenance(table.assign(k=pd.Categorical(rows % 3)))
