import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from socialrl.behavior.analyses.statistics import firth_logistic, regression, spearman


@given(st.lists(st.integers(0, 30), min_size=4, max_size=4))
def test_firth_adds_a_half_to_each_cell_of_a_two_by_two_table(counts):
    a, b, c, d = counts = np.add(counts, [2, 0, 0, 2])
    x, y = np.repeat([[0.0, 0, 1, 1], [0, 1, 0, 1]], counts, axis=1)
    expected = np.log((a + 0.5) * (d + 0.5) / ((b + 0.5) * (c + 0.5)))
    assert firth_logistic(y, x[:, None])[0] == pytest.approx(expected, abs=1e-5)


def test_firth_maximises_the_penalised_likelihood_under_separation():
    x = np.random.default_rng(0).normal(size=(60, 2))
    y, design = 1.0 * (x[:, 0] > 0), np.column_stack([np.ones(60), x])

    def cost(beta):
        p = stats.logistic.cdf(design @ beta)
        penalty = np.linalg.slogdet(design.T * p * (1 - p) @ design)[1] / 2
        return -stats.bernoulli.logpmf(y, p).sum() - penalty

    best = optimize.minimize(cost, np.zeros(3), method="Nelder-Mead", tol=1e-9).x
    np.testing.assert_allclose(firth_logistic(y, 70 * x), best[1:] / 70, rtol=1e-4)


def test_firth_leaves_out_what_it_cannot_identify():
    x = np.arange(20.0)
    assert np.isnan(firth_logistic(x % 2, np.column_stack([x, x * 0]))).tolist() == [False, True]
    assert np.isnan(firth_logistic(x % 2, np.column_stack([x, -x]))).all()


def test_regression_matches_statsmodels():
    from statsmodels.regression.linear_model import OLS

    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(40, 3)) * [1, 50, 0.01], columns=["a", "b", "c"])
    y = x["a"] + rng.normal(size=40)
    y[3] = np.nan
    ours = pd.DataFrame(regression(y, x.assign(fixed=1.0))).set_index("term")
    joint, alone = (OLS(y, p.assign(one=1), missing="drop").fit() for p in (x, x[["a"]]))
    for term, fit in {"all": joint, "a": alone}.items():
        expected = [fit.rsquared, fit.fvalue, fit.f_pvalue]
        assert ours.loc[term, ["r2", "f", "p_f"]].tolist() == pytest.approx(expected)
    expected = np.column_stack([joint.params, joint.bse, joint.pvalues])[:3]
    np.testing.assert_allclose(ours[["estimate", "se", "p"]][1:], expected)


def test_spearman_matches_scipy_with_ties_and_gaps():
    x, y = np.random.default_rng(0).integers(0, 6, (2, 30)).astype(float)
    x[4] = np.nan
    ours, theirs = (
        spearman(pd.Series(x), pd.Series(x + y)),
        stats.spearmanr(x, x + y, nan_policy="omit"),
    )
    assert [ours["rho"], ours["p"]] == pytest.approx([theirs.statistic, theirs.pvalue])
