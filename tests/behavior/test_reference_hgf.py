"""The advice models against the TAPAS HGF Toolbox."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

from socialrl import behavior
from socialrl.behavior.trialwise import ImpossibleBeliefs
from tests.behavior.designs import reference_players

MODELS = {
    "M1": ("hgf3_volatility_integrated", {}),
    "M1_nobeta": ("hgf3_volatility_integrated", {"beta": 1}),
    "M4": ("hgf3_integrated", {}),
    "M7": ("hgf2_integrated", {}),
    "M10": ("rw_integrated", {}),
}
SPACES = {"logit": (logit, expit), "log": (np.log, np.exp), "native": (np.array, np.array)}
SETTINGS = ["kappa", "omega", "theta", "mu2_0", "sigma2_0", "mu3_0", "sigma3_0"]
POSTERIORS = ["mu2", "sigma2", "mu3", "sigma3"]


def read(reference, name):
    path = reference / "hgf" / name
    return json.loads(path.read_text()) if path.suffix == ".json" else pd.read_csv(path, sep="\t")


def case(reference, name):
    settings = read(reference, "hgf_trajectories.json")[name]
    expected = read(reference, settings["file"])
    trials = pd.DataFrame({"accurate": expected["u"], "cue": 0.5, "followed": 1})
    parameters = {key: settings[key] for key in SETTINGS} | {"zeta": 0.5, "beta": 2}
    return trials, parameters, expected.drop(columns=["trial", "u"])


@pytest.mark.parametrize(
    "name", ["table1d", "table2d", "toolbox_defaults", "strong_coupling", "no_volatility"]
)
def test_trajectories(reference, name):
    trials, parameters, expected = case(reference, name)
    ours = behavior.trajectories(trials, "hgf3_volatility_integrated", parameters)
    np.testing.assert_allclose(ours[expected.columns], expected, rtol=0, atol=1e-9)


def test_two_levels_equal_three_without_coupling(reference):
    trials, parameters, expected = case(reference, "no_volatility")
    ours = behavior.trajectories(trials, "hgf2_integrated", parameters)
    columns = ["muhat1", "muhat2", "mu2", "sigma2", "delta1", "epsilon2"]
    np.testing.assert_allclose(ours[columns], expected[columns], rtol=0, atol=1e-9)


def test_missing_input_freezes_beliefs_and_has_no_errors(reference):
    trials, parameters, expected = case(reference, "missing_inputs")
    ours = behavior.trajectories(trials, "hgf3_integrated", parameters)
    seen = trials["accurate"].notna()
    np.testing.assert_allclose(ours.loc[seen, expected.columns], expected[seen], rtol=0, atol=1e-9)
    np.testing.assert_allclose(ours[POSTERIORS].ffill(), expected[POSTERIORS], rtol=0, atol=1e-9)
    assert ours.loc[~seen, ["delta1", "epsilon2", "epsilon3"]].isna().all(axis=None)


def test_negative_precision_is_reported_at_its_trial(reference):
    trials, parameters, expected = case(reference, "negative_precision")
    with pytest.raises(ImpossibleBeliefs, match="at trial 28 "):
        behavior.trajectories(trials, "hgf3_integrated", parameters)
    ours = behavior.trajectories(trials[:27], "hgf3_integrated", parameters)
    np.testing.assert_allclose(ours[expected.columns], expected[:27], rtol=0, atol=1e-9)


def test_a_fit_moves_away_from_a_rejected_prior_median(reference):
    trials, parameters, _ = case(reference, "negative_precision")
    priors = {name: {"median": parameters[name], "bounds": [0, 2]} for name in ("kappa", "theta")}
    fits = behavior.fit(trials, "hgf3_integrated", parameters=priors)
    assert (behavior.trajectories(trials, "hgf3_integrated", fits)["sigma3"] > 0).all()
    fixed = {name: {"fixed": parameters[name], "bounds": [-2, 2]} for name in SETTINGS}
    failed = behavior.fit(trials, "hgf3_integrated", parameters=fixed).iloc[0]
    assert failed["flags"] == "failed"
    assert np.isnan(failed["zeta"])


def test_log_joint_at_given_points(reference):
    players, priors = reference_players(reference), read(reference, "priors.json")["priors"]
    for _, point in read(reference, "log_joint_points.tsv").iterrows():
        model, fixed = MODELS[point["model"]]
        x = {name: point[f"x_{name}"] for name in priors if pd.notna(point[f"x_{name}"])}
        values = {name: float(SPACES[priors[name]["space"]][1](x[name])) for name in x}
        trials = players[players["participant_id"] == point["player"]]
        ours = behavior.fit(trials, model, parameters=values | fixed)["log_likelihood"].item()
        assert ours == pytest.approx(point["log_likelihood"], rel=0, abs=1e-8)
        signals = behavior.trajectories(trials, model, values | fixed)
        assert np.log(signals["p_choice"]).sum() == pytest.approx(ours, rel=0, abs=1e-8)


@pytest.mark.parametrize("name", MODELS)
def test_map_fits(reference, name):
    model, fixed = MODELS[name]
    ours = behavior.fit(reference_players(reference), model, "map", parameters=fixed)
    expected = read(reference, "hgf_fits.tsv").query("model == @name").reset_index()
    priors = read(reference, "priors.json")
    log_prior = 0
    for parameter in priors["free_parameters"][name]:
        prior = priors["priors"][parameter]
        x, theirs = (SPACES[prior["space"]][0](table[parameter]) for table in (ours, expected))
        np.testing.assert_allclose(x, theirs, rtol=0, atol=0.1)
        log_prior += stats.norm.logpdf(x, prior["mean"], np.sqrt(prior["variance"]))
    joint = ours["log_joint"]
    np.testing.assert_allclose(joint, ours["log_likelihood"] + log_prior, rtol=0, atol=1e-8)
    np.testing.assert_allclose(-joint, expected["neg_log_joint"], rtol=0, atol=0.01)
    evidence = expected["lme"].where(expected["lme_reliable"] == 1, expected["lme_refined"])
    np.testing.assert_allclose(ours["log_evidence"], evidence, rtol=0, atol=0.05)
    assert (ours["flags"] == "").all()
