import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.multitest import multipletests

from socialrl import rois
from socialrl.config.group import Group
from socialrl.config.rois import Anova, RoiAnalyses
from socialrl.errors import UserError
from tests.group.studies import people

ROIS = ["midbrain", "mpfc", "striatum"]


def tidy(values, table=None):
    """From people x ROIs x contrasts."""
    ids = (people(len(values)) if table is None else table).participant_id
    keys = [ids, ROIS[: values.shape[1]], ["a", "b"][: values.shape[2]]]
    index = pd.MultiIndex.from_product(keys, names=["participant_id", "roi", "contrast"])
    return pd.DataFrame({"effect": values.ravel()}, index).reset_index()


def draw(seed=0, shape=(40, 3, 2)):
    return np.random.default_rng(seed).normal(size=shape)


def run(estimates, table=None, permute=True, **test):
    settings = Group(permutations=999, tests={"t": test})
    return rois.test(estimates, people() if table is None else table, settings, permute=permute)


def test_means_intervals_and_holm_with_missing_estimates():
    values = draw() + 0.3
    values[:15, 0] = np.nan
    found = run(tidy(values).sample(frac=1, random_state=0), permute=False, contrasts="a - b")
    expected = stats.ttest_rel(values[..., 0], values[..., 1], nan_policy="omit")
    assert found.roi.tolist() == ROIS
    assert found.n.tolist() == [25, 40, 40]
    assert_allclose(found[["stat", "p", "df2"]].T, [*expected, expected.df])
    assert_allclose(found[["ci_low", "ci_high"]].T, expected.confidence_interval())
    assert_allclose(found.p_corrected, multipletests(expected.pvalue, method="holm")[1])
    assert found.left_out.str.count("no estimate").tolist() == [15, 0, 0]


def test_trait_tests_come_in_both_scales():
    table, estimates = people(), tidy(draw())
    estimates["effect_native"] = draw(1).ravel()
    table.loc[2, "age"] = np.nan
    found = run(estimates, table, formula="svo + age", term="svo")
    row = found.query("roi == 'mpfc' and contrast == 'b'").iloc[0]
    data = estimates.query("roi == 'mpfc' and contrast == 'b'").merge(table)
    for suffix in ("", "_native"):
        fit = smf.ols(f"effect{suffix} ~ svo + age", data).fit(cov_type="HC3", use_t=True)
        ours = [row[name + suffix] for name in ("estimate", "stat", "p", "ci_low", "ci_high")]
        theirs = [fit.params.svo, fit.tvalues.svo, fit.pvalues.svo, *fit.conf_int().loc["svo"]]
        assert_allclose(ours, theirs)
    assert row.left_out == "sub-3 (no value of age)"
    assert run(estimates).p_native.isna().all()


def test_permutations_charge_for_independent_rois_only():
    values = draw(shape=(40, 3, 1))
    values = stats.zscore(values, ddof=1) + np.array([2.3, 0, 0])[:, None] / np.sqrt(40)
    independent = run(tidy(values)).iloc[0]
    assert independent.p_corrected == pytest.approx(1 - (1 - independent.p) ** 3, abs=0.02)
    copies = run(tidy(values[:, [0, 0, 0]]))
    assert_allclose(copies.p_corrected, copies.p, atol=0.012)
    assert run(tidy(values), within="midbrain").p_corrected.item() == pytest.approx(
        independent.p, abs=0.012
    )


def test_strong_effects_cost_the_other_rois_nothing():
    values = stats.zscore(draw(shape=(40, 3, 1)), ddof=1) + np.array(
        [[2.3 / np.sqrt(40)], [2], [2]]
    )
    values[:20, 1] = np.nan
    found = run(tidy(values))
    assert found.p_corrected[0] == pytest.approx(found.p[0], abs=0.012)
    assert found.p_corrected[1:].tolist() == [0.001, 0.001]


def test_samples_and_their_conjunction():
    first = (people()["sample"] == 1).to_numpy()
    values = (
        draw(shape=(40, 3, 1)) + 3 * np.array([first | True, first, 2 * first - 1]).T[..., None]
    )
    found = run(tidy(values), by="sample").set_index(["sample", "roi"])
    assert (found.loc["1"].p_corrected < 0.05).all()
    joint = found.loc["conjunction"]
    assert (joint.p_corrected < 0.05).tolist() == [True, False, False]
    assert joint.p.midbrain == max(found.p["1", "midbrain"], found.p["2", "midbrain"])
    assert joint.p.striatum == 1


def test_uncovered_rois_and_contrasts_get_a_note():
    values = draw()
    values[:, 0] = values[:, :, 1] = np.nan
    found = run(tidy(values), formula="comt")
    assert found.p_corrected.notna().tolist() == [False, True, True, False, False, False]
    assert (found.note.notna() == found.p.isna()).all()
    means = pd.Series(values[:, 1, 0]).groupby(people().comt).mean()
    assert found.pattern[1] == " > ".join(means.sort_values(ascending=False).index)


def test_duplicate_estimates_are_refused():
    estimates = tidy(draw())
    with pytest.raises(UserError, match="duplicate rows for sub-1, midbrain, a"):
        run(pd.concat([estimates, estimates[:1]]))


@pytest.mark.slow
def test_family_wise_error_over_rois():
    table, settings = people(), Group(permutations=199, tests={"t": {"formula": "comt"}})
    sd = np.where(table.comt == "Val/Met", 1, 2)[:, None, None]
    found = [
        rois.test(tidy(draw(seed, (40, 3, 1)) * sd, table), table, settings, seed).p_corrected.min()
        for seed in range(1000)
    ]
    assert 0.03 < np.mean(np.array(found) <= 0.05) < 0.07


@pytest.mark.parametrize("n_rois", [2, 3])
def test_anova_equals_statsmodels(n_rois):
    values = draw(shape=(20, n_rois, 2)) * np.arange(1, n_rois + 1)[:, None]
    values[0, 0, 0] = np.nan
    found = rois.anova(tidy(values), Anova(rois=ROIS[:n_rois], contrasts=["a", "b"]))
    complete = tidy(values).query("participant_id != 'sub-1'")
    expected = AnovaRM(complete, "effect", "participant_id", ["roi", "contrast"]).fit().anova_table
    assert_allclose(found[["f", "df1", "df2", "p"]], expected)
    assert set(found.left_out) == {"sub-1"}
    centring = np.eye(n_rois) - 1 / n_rois
    spread = np.linalg.eigvalsh(centring @ np.cov(values[1:].mean(axis=2).T) @ centring)
    assert found.epsilon[0] == pytest.approx(spread.sum() ** 2 / (n_rois - 1) / (spread**2).sum())


def test_unknown_names_in_the_analyses():
    settings = RoiAnalyses(
        anova={"x": {"rois": ["mpfc", "stratum"], "contrasts": ["a", "b"]}},
        time_courses={"y": {"event": "outcom", "signal": "PE", "trait": "svo", "classes": "kind"}},
    )
    found = rois.analysis_problems(settings, ROIS, ["a", "b"], ["outcome"], ["pe"], ["svo"])
    assert [problem.split("'")[1] for problem in found] == ["stratum", "outcom", "kind"]
    assert RoiAnalyses.model_validate(settings.model_dump(mode="json")) == settings
