"""What every host's test must do, asked through the host's own calling convention."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

from kcipt_ci import KCIPTWarning, kcipt, register


def causal_learn(need, table, **options):
    from causallearn.utils.cit import CIT

    return CIT(table.to_numpy(), register(), **options), lambda test, x, y, z: test(x, y, tuple(z))


def tigramite(need, table, **options):
    need("tigramite")
    from tigramite.data_processing import DataFrame

    from kcipt_ci.adapters.tigramite import KCIPT

    test = KCIPT(serial=False, **options)
    test.set_dataframe(DataFrame(table.to_numpy()))
    return test, lambda test, x, y, z: test.run_test([(x, 0)], [(y, 0)], [(k, 0) for k in z])[1]


def pgmpy(need, table, **options):
    need("pgmpy")
    from pgmpy.ci_tests import get_ci_test

    from kcipt_ci.adapters.pgmpy import KCIPT

    def ask(test, x, y, z):
        independent = test(table.columns[x], table.columns[y], list(table.columns[z]), significance_level=0.05)
        assert independent is (test.p_value_ >= 0.05)
        return test.p_value_

    return get_ci_test(KCIPT(table, **options), data=table), ask


def dowhy(need, table, **options):
    need("dowhy")
    from kcipt_ci.adapters import dowhy

    def ask(tests, x, y, z):
        data = table.to_numpy(object)
        return tests[bool(z)](data[:, x], data[:, y], *[data[:, z]] * bool(z), **options)

    return (dowhy.independence_test, dowhy.conditional_independence_test), ask


@pytest.fixture(params=[causal_learn, tigramite, pgmpy, dowhy])
def host(request, need):
    return lambda table, **options: request.param(need, table, **options)


@pytest.mark.parametrize("options", [{}, {"kernel": "linear", "rng": 5}])
@pytest.mark.parametrize("query", [(0, 1, []), (0, 1, [2]), (0, 3, [1, 2])])
def test_pvalues_are_kcipts_in_either_order(host, fork, query, options):
    (test, ask), (x, y, z) = host(fork, **options), query
    expected = kcipt(fork.iloc[:, x], fork.iloc[:, y], fork.iloc[:, z], **options).pvalue
    assert ask(test, x, y, z) == ask(test, y, x, z[::-1]) == expected


def test_copies_agree(host, fork):
    test, ask = host(fork)
    expected = ask(test, 0, 3, [2])
    assert ask(copy.deepcopy(test), 0, 3, [2]) == ask(pickle.loads(pickle.dumps(test)), 0, 3, [2]) == expected


@pytest.mark.filterwarnings("ignore:Constant")
def test_extreme_pvalues(host):
    x = np.random.default_rng(0).normal(size=5000)
    test, ask = host(pd.DataFrame({"x": x, "y": x + np.sin(9 * x), "k": 1.0}))
    assert 0 < ask(test, 0, 1, []) < 1e-100 and ask(test, 0, 2, []) == 1


def test_a_typo_is_an_error(host, fork):
    with pytest.raises(TypeError, match="Did you mean 'distance'"):
        test, ask = host(fork, distanse="rkhs")
        ask(test, 0, 1, [])


def test_a_flag_reaches_the_user(host, fork):
    with pytest.warns(KCIPTWarning) as caught:
        test, ask = host(fork.assign(d=fork.a + fork.b))
        ask(test, 2, 3, [0, 1])
    assert any("function of the set" in str(warning.message) for warning in caught)
