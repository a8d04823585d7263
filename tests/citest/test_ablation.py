"""The benchmark removes each part by patching it, which a new cache could silently undo."""

import pytest

from benchmarks import ablation
from benchmarks.trials import forget
from kcipt_ci.citest import dispatch
from kcipt_ci.citest.options import Options


def test_an_ablation_equals_the_method_run_without_that_part(monkeypatch):
    """The benchmark shares cached work between its variants, which must not change their results."""
    columns, expected = ablation.draw("correlated", 0, 0), []
    for group in ablation.PARTS.values():
        for _, *replacement in group.values():
            with monkeypatch.context() as patch, ablation.uncached():
                patch.setattr(*replacement)
                expected.append(dispatch.run(*columns, None, Options(shortcut=False), forget).pvalue)
    assert ablation.without_each_part("correlated", 0, 0)[1:] == expected
    assert len(set(expected)) > len(expected) / 3


@pytest.mark.parametrize("name", ablation.NAMES)
@pytest.mark.simulation
def test_removing_a_part_moves_a_pvalue_on_the_problem_that_it_was_made_for(name):
    pairs = (ablation.without_one_part(name, dependent, seed) for seed in range(15) for dependent in (1, 0))
    assert any(whole != pytest.approx(without, rel=1e-3, abs=0) for whole, without in pairs)
