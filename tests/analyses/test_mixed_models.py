import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from socialrl.behavior.analyses.mixed import compare_groups, fit_random_intercepts
from socialrl.behavior.analyses.pairwise import follow_ups
from socialrl.errors import UserError

OUTCOMES = ["y_interaction", "y_main_effects", "y_null", "y_large_scale", "y_singular"]


@pytest.fixture(scope="module")
def data(reference):
    table = pd.read_csv(reference / "lmm" / "lmm_data.tsv", sep="\t")
    return table.rename(columns={"participant": "participant_id"})


@pytest.fixture(scope="module")
def lme4(reference):
    return json.loads((reference / "lmm" / "lmm_results.json").read_text())


def compare(table, outcome="y_interaction"):
    return compare_groups(table, outcome, "group", "condition").set_index("effect")


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_tests_match_lme4(data, lme4, outcome):
    ours = compare(data, outcome)
    assert list(ours.index) == ["group", "condition", "interaction"]
    for effect, theirs in lme4[outcome]["tests"].items():
        row = ours.loc[effect]
        assert row["df"] == theirs["df"]
        assert [row["chi2"], row["f2"]] == pytest.approx([theirs["chi2"], theirs["f2"]], abs=1e-4)
        assert row["p"] == pytest.approx(theirs["p"], rel=1e-3)
        assert row["singular"] == lme4[outcome]["models"][theirs["model"]]["singular"]


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_fits_match_lme4(data, lme4, outcome):
    columns = pd.get_dummies(data[["group", "condition"]], prefix_sep="")
    columns["(Intercept)"] = True
    person = pd.factorize(data["participant_id"])[0]
    for theirs in lme4[outcome]["models"].values():
        design = np.column_stack([columns[n.split(":")].all(axis=1) for n in theirs["coef"]])
        ours = fit_random_intercepts(data[outcome].to_numpy(), design.astype(float), person)
        assert ours.log_likelihood == pytest.approx(theirs["loglik"], abs=1e-4)
        assert ours.r2_marginal == pytest.approx(theirs["r2_marginal"], abs=1e-4)
        found = [*ours.coefficients, *ours.standard_errors]
        found += [ours.participant_variance, ours.residual_variance]
        expected = [*theirs["coef"].values(), *theirs["se"].values()]
        expected += [theirs["var_participant"], theirs["var_residual"]]
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-6)


@given(st.integers(0, 99), st.sampled_from([1e-6, 1, 1e6]), st.sampled_from([0, 1e4]))
def test_order_units_and_offset_do_not_matter(data, seed, scale, offset):
    changed = data.assign(y=(data["y_interaction"] + offset) * scale)
    shuffled = compare(changed.sample(frac=1, random_state=seed), "y")
    np.testing.assert_allclose(shuffled[["chi2", "f2"]], compare(data)[["chi2", "f2"]], atol=1e-5)


def test_one_row_each_is_an_anova(data):
    rows = data[data["condition"] == "social"]
    f = stats.f_oneway(*(group for _, group in rows.groupby("group")["y_null"])).statistic
    [chi2] = compare_groups(rows, "y_null", between="group")["chi2"]
    assert chi2 == pytest.approx(len(rows) * np.log1p(2 * f / (len(rows) - 3)))


def test_an_empty_cell_costs_a_degree_of_freedom(data):
    assert compare(data.query("group != 'ID' or condition == 'social'"))["df"].tolist() == [2, 1, 1]


@pytest.mark.parametrize("case", ["constant", "missing", "same in both conditions"])
def test_an_untestable_outcome_has_no_p(data, case):
    trait = data.groupby("participant_id")["y_null"].transform("mean")
    table = data.assign(y={"constant": 0.1, "missing": np.nan}.get(case, trait))
    assert compare(table, "y")["p"].isna().all()
    assert not (
        follow_ups(table, "y", "group", "condition").query("effect != 'group'")["p"] < 1
    ).any()
    if case == "constant":
        assert follow_ups(table, "y", "group", "condition")["p"].isna().all()


def test_bad_arguments(data):
    with pytest.raises(UserError, match="several values of 'condition'"):
        compare_groups(data, "y_null", "condition", "group")
    with pytest.raises(UserError, match="Did you mean 'y_null'"):
        compare(data, "y_nul")


def test_follow_ups_match_scipy(data):
    ours = follow_ups(data, "y_interaction", "group", "condition")
    ours = ours.set_index(["effect", "group", "first", "second"])
    means = data.groupby(["group", "participant_id"])["y_interaction"].mean()
    a, b = means["ID"], means["WS"]
    test = stats.ttest_ind(a, b, equal_var=False)
    d = stats.ttest_ind(a, b).statistic * np.sqrt(1 / len(a) + 1 / len(b))
    row = ours.loc["group", "all", "ID", "WS"][["t", "df", "p_bonferroni", "d"]]
    assert row.tolist() == pytest.approx([test.statistic, test.df, 3 * test.pvalue, d])

    cells = data[data["group"] == "WS"].pivot(index="participant_id", columns="condition")
    a, b = cells["y_interaction"].dropna().to_numpy().T
    test = stats.ttest_rel(a, b)
    d = (a - b).mean() / np.sqrt((a.var(ddof=1) + b.var(ddof=1)) / 2)
    row = ours.loc["interaction", "WS", "nonsocial", "social"][["t", "p_bonferroni", "d", "dz"]]
    expected = [test.statistic, 3 * test.pvalue, d, test.statistic / np.sqrt(len(a))]
    assert row.tolist() == pytest.approx(expected)
