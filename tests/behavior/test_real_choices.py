"""Public choices, beside what their authors' own code made of them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.io import loadmat

from socialrl import behavior
from socialrl.config.behavior import Behavior


@pytest.fixture(scope="module")
def jahfari(real):
    """OpenNeuro ds002543: three pairs of symbols, with values carried across two runs."""
    paths = sorted((real / "ds002543-rl-events").glob("sub-*/func/*_events.tsv"))
    events = pd.concat(
        [pd.read_csv(path, sep="\t").assign(participant_id=path.name[:7]) for path in paths],
        ignore_index=True,
    )
    trials = events.assign(
        missed=events["Response"] == "omission",
        choice=events["Choice"],
        context=events["Pair"],
        outcome=events["Balance"].map({1: 1, -1: 0}),
    )
    theirs = trials[~trials["missed"]].groupby("participant_id").first()
    return trials, theirs[["alpha_gain", "alpha_loss"]].assign(beta=theirs["Beta_Q"])


def test_prediction_errors_equal_the_authors(jahfari):
    trials, theirs = jahfari
    errors = behavior.trajectories(trials, "q_two_rates", theirs)["pe"]
    assert len(theirs) == 30
    assert (errors.isna() == trials["missed"]).all()
    assert (errors - trials["RPE"]).abs().max() < 0.002


def test_maximum_likelihood_is_no_worse_than_the_authors_parameters(jahfari):
    trials, theirs = jahfari
    p_choice = behavior.trajectories(trials, "q_two_rates", theirs)["p_choice"]
    at_theirs = np.log(p_choice).groupby(trials["participant_id"]).sum().to_numpy()
    assert (behavior.fit(trials, "q_two_rates", "ml")["log_likelihood"] >= at_theirs).all()


def test_a_learning_rate_per_recipient_beats_one_shared_rate(real):
    """Cutler et al. 2021 fitted both by EM, with a temperature where we have its inverse."""
    folder = real / "cutler2021-prosocial"
    trials = pd.read_csv(folder / "Task_data_trial_by_trial.csv")
    # Two people share the ID 201, so people are told apart by position.
    trials["participant_id"] = trials.index // 144
    settings = Behavior(
        paradigm="bandit",
        models=["q"],
        variants={"per_agent": {"model": "q", "vary": {"alpha": "agent"}}},
        reset=["agent", "block"],
        method="em",
    )
    fits = behavior.fit_models(trials, settings, seed=0)
    ours = behavior.compare_models(fits, settings)
    theirs = pd.read_csv(folder / "PL_model_fit_statistics.csv")[:2]
    assert (ours["n"] == 152).all()
    np.testing.assert_allclose(ours["xp"], theirs["xp"], atol=0.05)
    np.testing.assert_allclose(ours["log_evidence"], theirs["lme"], rtol=0.002)
    np.testing.assert_allclose(ours["pseudo_r2"], theirs["pseudoR2"], atol=0.01)
    assert fits[["alpha_1", "alpha_2", "alpha_3"]].median().is_monotonic_decreasing


def test_learning_rates_beside_those_of_leong_and_zaki(real):
    """Their one value per adviser is the difference between the two values of `both`."""
    folder = real / "leong2018-advice"
    table = pd.read_csv(folder / "data" / "dSocial_gen1.csv")
    ids = table["SubID"].map("sub-{:03}".format)
    trials = table.assign(participant_id=ids, context=table["Advisor"])
    result = loadmat(folder / "results" / "Fits_RL_Expt3_Gen1.mat", simplify_cells=True)
    _, alpha, beta, objective = result["Fit"]["Result"]["BestFit"].T
    theirs = pd.DataFrame({"participant_id": ids.unique(), "alpha": alpha, "beta": beta})

    # The likelihoods are the same, so only the priors can make the estimates differ.
    p_choice = behavior.trajectories(trials, "both", theirs)["p_choice"]
    log_joint = np.log(p_choice).groupby(ids).sum() + stats.gamma.logpdf(beta, 2, scale=3)
    np.testing.assert_allclose(-log_joint, objective, rtol=0, atol=1e-8)
    ours = behavior.fit(trials, "both", "map")["alpha"]
    assert ours.corr(theirs["alpha"]) > 0.8
    assert (ours - alpha).abs().median() < 0.03
