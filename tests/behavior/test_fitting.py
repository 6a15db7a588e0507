"""The four methods, their flags, and `reset`, `vary` and `fit_by`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit

from socialrl import behavior
from socialrl.config.behavior import Behavior
from socialrl.errors import UserError
from socialrl.tables import read_result, write_table
from tests.behavior.designs import bandit_design, ids

PLAYER = {"alpha": 0.3, "beta": 4}


@pytest.fixture(scope="module")
def trials():
    played = behavior.simulate(bandit_design(4), "q", PLAYER)
    half = np.where(np.arange(400) % 100 < 50, "early", "Late")
    return played[["participant_id", "choice", "outcome"]].assign(half=half)


def coin_flippers(heads, n):
    rows = [
        (who, int(i < k)) for who, k in zip(ids(len(heads)), heads, strict=True) for i in range(n)
    ]
    return pd.DataFrame(rows, columns=["participant_id", "choice"]).assign(outcome=1)


def test_maximum_likelihood_of_a_coin():
    fit = behavior.fit(coin_flippers([30], 100), "biased_random", "ml").iloc[0]
    log_likelihood = 30 * np.log(0.3) + 70 * np.log(0.7)
    bic = np.log(100) - 2 * log_likelihood
    expected = [0.3, np.sqrt(0.3 * 0.7 / 100), log_likelihood, bic, -bic / 2]
    names = ["bias", "bias_se", "log_likelihood", "bic", "log_evidence"]
    assert fit[names].tolist() == pytest.approx(expected, abs=1e-5)


def test_laplace_evidence_is_near_the_integral():
    prior = {"bias": {"median": 0.6, "sd": 0.7}}
    fit = behavior.fit(coin_flippers([30], 100), "biased_random", parameters=prior)
    x = np.linspace(-5, 5, 4001)
    density = expit(x) ** 30 * expit(-x) ** 70 * stats.norm.pdf(x, logit(0.6), 0.7)
    assert fit["log_evidence"].item() == pytest.approx(np.log(np.trapezoid(density, x)), abs=0.01)


def test_two_stage_uses_the_mean_and_covariance_of_stage_one():
    rng = np.random.default_rng(0)
    truth = {"alpha": rng.uniform(0.2, 0.5, 8), "beta": rng.uniform(2, 5, 8)}
    truth = pd.DataFrame({"participant_id": ids(8), **truth})
    trials = behavior.simulate(bandit_design(8, 200), "q", truth)
    first, second = (behavior.fit(trials, "q", method) for method in ("ml", "two_stage"))
    x1, x2 = (np.column_stack([logit(f["alpha"]), np.log(f["beta"])]) for f in (first, second))
    prior = stats.multivariate_normal(x1.mean(axis=0), np.cov(x1.T))
    np.testing.assert_allclose(second["log_joint"] - second["log_likelihood"], prior.logpdf(x2))
    assert (x2.std(axis=0) < x1.std(axis=0)).all()


def test_em_finds_the_group_distribution_that_quadrature_finds():
    rng = np.random.default_rng(0)
    heads = rng.binomial(60, expit(rng.normal(0.8, 0.5, 50)))
    fits = behavior.fit(coin_flippers(heads, 60), "biased_random", "em")
    x = np.linspace(-4, 5, 901)
    likelihood = expit(x) ** heads[:, None] * expit(-x) ** (60 - heads[:, None])

    def cost(group):
        return -np.log(np.trapezoid(likelihood * stats.norm.pdf(x, *group), x)).sum()

    best = optimize.minimize(cost, [0, 1], method="Nelder-Mead")
    modes = x[(likelihood * stats.norm.pdf(x, *best.x)).argmax(axis=1)]
    np.testing.assert_allclose(logit(fits["bias"]), modes, atol=0.03)
    assert fits["log_evidence"].sum() == pytest.approx(-best.fun - 2, abs=0.2)


@pytest.mark.parametrize("method", ["two_stage", "em"])
def test_group_methods_cope_with_bounds_and_absent_levels(trials, method):
    stubborn = trials[:50].assign(participant_id="sub-99", choice="a")
    fits = behavior.fit(pd.concat([trials, stubborn]), "q", method, vary={"alpha": "half"})
    assert fits["alpha_late"].isna().tolist() == [False] * 4 + [True]
    assert np.isfinite(fits["log_evidence"]).all()
    with pytest.raises(UserError, match="at least 3"):
        behavior.fit(trials[:200], "q", method)


@pytest.mark.parametrize("method", ["ml", "map"])
def test_a_fit_depends_on_nobody_and_nothing_else(trials, method):
    settings = Behavior(paradigm="bandit", method=method, reset=["half"], vary={"beta": "half"})
    other = trials[:50].assign(participant_id="sub-00", choice=["x", "y"] * 25, half="new")
    everyone = behavior.fit_models(pd.concat([trials, other]), settings, seed=3, threads=2)
    own = trials.query("participant_id == 'sub-03'")
    alone = behavior.fit_models(own, settings, seed=3, models=["both_d"])
    together = everyone.query("participant_id == 'sub-03' and model == 'both_d'")[alone.columns]
    pd.testing.assert_frame_equal(alone, together.reset_index(drop=True), check_exact=True)


def test_flags():
    assert (
        "at_bound:bias" in behavior.fit(coin_flippers([20], 20), "biased_random", "ml")["flags"][0]
    )
    no_feedback = coin_flippers([10], 20).assign(outcome=np.nan)
    assert behavior.fit(no_feedback, "q", "ml")["flags"].item() == "singular_hessian"
    nothing_for_other = no_feedback.assign(block=1, outcome_self=[0, 1] * 10, outcome_other=0)
    assert behavior.fit(nothing_for_other, "gamma_sign")["flags"].item() == "undetermined:gamma"


def test_bounds_and_fixed_values(trials):
    changes = {"beta": {"bounds": [0, 1], "median": 0.5}, "alpha": 0.2, "value_0": {"sd": 0.3}}
    fits = behavior.fit(trials, "q", "ml", parameters=changes)
    assert fits["beta"].between(0.999, 1).all()
    assert fits["flags"].str.contains("at_bound:beta").all()
    assert "value_0" in fits
    assert "alpha" not in fits


def test_fit_by_equals_separate_fits_and_vary_with_reset(trials):
    split = behavior.fit(trials, "q", "ml", fit_by=["half"])
    late = behavior.fit(trials.query("half == 'Late'"), "q", "ml")
    np.testing.assert_allclose(split.query("half == 'Late'")["aic"], late["aic"], atol=1e-4)
    varied = behavior.fit(trials, "q", "ml", reset="half", vary={"alpha": "half", "beta": "half"})
    total = split.groupby("participant_id")["log_likelihood"].sum()
    np.testing.assert_allclose(varied["log_likelihood"], total, atol=1e-4)
    np.testing.assert_allclose(varied["alpha_late"], late["alpha"], atol=1e-3)


def test_beliefs_carry_on_unless_reset():
    trials = pd.DataFrame({"choice": "a", "outcome": 1, "block": np.repeat([1, 2, 1], 3)})
    half = {"alpha": 0.5, "beta": 1}
    assert behavior.trajectories(trials, "q", half)["pe"].tolist() == [
        2.0**-i for i in range(1, 10)
    ]
    reset = behavior.trajectories(trials, "q", half, reset=["block"])
    assert reset["pe"].tolist() == [0.5, 0.25, 0.125] * 3


def test_contexts_have_their_own_values_in_either_spelling():
    trials = pd.DataFrame({"context": ["AB", "CD", "BA", "D-C"], "choice": [*"ACAC"], "outcome": 1})
    trials = pd.concat([trials, trials[:2].assign(choice=["B", "D"])])
    pe = behavior.trajectories(trials, "q", {"alpha": 0.5, "beta": 1})["pe"]
    assert pe.tolist() == [0.5, 0.5, 0.25, 0.25, 0.5, 0.5]


def test_a_missed_trial_keeps_its_row_and_teaches_only_what_was_shown():
    advice = pd.DataFrame({"cue": 0.5, "accurate": 1, "followed": [1, None, 1]})
    signals = behavior.trajectories(advice, "rw_advice", {"alpha": 0.5, "beta": 1})
    np.testing.assert_allclose(
        signals[["p_choice", "delta1"]].T, [[0.5, np.nan, 0.875], [0.5, 0.25, 0.125]]
    )
    bandit = pd.DataFrame({"choice": ["a", None, "a"], "outcome": [1, 0, 1]})
    signals = behavior.trajectories(bandit, "q", {"alpha": 0.5, "beta": 1})
    np.testing.assert_allclose(signals["pe"], [0.5, np.nan, 0.25])


def test_excluded_trials_and_people(trials, tmp_path):
    excluded = (trials["participant_id"] == "sub-02") | (trials.index < 50)
    settings = Behavior(paradigm="bandit", models=["q"], reset=["half"], vary={"alpha": "half"})
    marked = trials.assign(excluded=excluded)
    fits = behavior.fit_models(marked, settings, seed=0)
    without = behavior.fit_models(trials[~excluded], settings, seed=0)
    pd.testing.assert_frame_equal(fits, without, rtol=1e-3)
    assert fits["n_trials"].tolist() == [50, 100, 100]
    listed = behavior.fit(marked, "q")
    assert listed["flags"][1] == "no_usable_trials"
    assert (behavior.trajectories(marked, "q", listed)["pe"].isna() == excluded).all()

    write_table(fits, tmp_path / "fits.tsv")
    signals = behavior.signals(marked, read_result(tmp_path / "fits.tsv"), "q", settings)
    assert (signals["pe"].isna() == excluded).all()
    assert np.log(signals["p_choice"]).sum() == pytest.approx(fits["log_likelihood"].sum())
    assert list(signals) == ["participant_id", "trial", *behavior.signal_names(settings)]
    assert behavior.parameter_names(settings, trials) == ["alpha_early", "alpha_late", "beta"]


def test_importing_loads_no_compiler():
    code = "import sys, socialrl.behavior; assert not {'numba', 'scipy.stats'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
