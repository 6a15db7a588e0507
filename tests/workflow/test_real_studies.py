"""Public data, as they are, through `socialrl run`."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.io import loadmat

from socialrl import behavior
from socialrl.simulate import files, scans
from socialrl.tables import read_result, write_table
from tests.conftest import ROOT
from tests.studies import edit_config, socialrl

pytestmark = pytest.mark.slow


def example(name, folder, real, changes=None):
    (folder / "data").symlink_to(real)
    config = shutil.copyfile(ROOT / "examples" / f"{name}.yaml", folder / "config.yaml")
    return edit_config(config, {"results": "results", **(changes or {})})


def test_ds002543_from_real_choices_to_the_planted_error(real, tmp_path):
    brain, rng, theirs = scans.template_brain(10), np.random.default_rng(0), []
    for path in sorted((real / "ds002543-rl-events").glob("sub-*/func/*_events.tsv")):
        events = pd.read_csv(path, sep="\t")
        theirs.append(events.assign(participant_id=path.name[:7]))
        shown = events[events["Response"] != "omission"]
        times = 1 + 2 * np.arange(int(events["onset"].max() / 2) + 12)
        course = scans.response(times, shown["Feedback_Onset"], shown["RPE"].to_numpy())
        confounds = scans.simulate_confounds(len(times), rng)
        planted = [(course, rng.normal(3, 1) * brain.regions["striatum"])]
        series = scans.simulate_series(brain, planted, confounds, None, rng)
        stem = tmp_path / "fmriprep" / path.name[:7] / "func" / path.name[: -len("_events.tsv")]
        files.write_preprocessed(stem, series, brain, confounds, tr=2, start_time=1)
    feedback = {"onset": "Feedback_Onset", "duration": 0, "modulators": ["pe"]}
    feedback["where"] = "Response != 'omission'"
    changes = {"derivatives": "fmriprep", "first_level.events.feedback": feedback}
    socialrl("run", example("ds002543", tmp_path, real, changes))

    results = tmp_path / "results"
    tests = read_result(results / "rois/tests.tsv").set_index("roi")
    assert tests.loc["striatum", "n"] == 30
    assert tests.loc["striatum", "stat"] > 8
    assert tests.loc["mpfc", "p_corrected"] > 0.05

    trials = pd.concat(map(read_result, sorted(results.glob("sub-*/*_trials.tsv"))))
    trials, theirs = trials.reset_index(drop=True), pd.concat(theirs, ignore_index=True)
    parameters = theirs[theirs["Response"] != "omission"].groupby("participant_id").first()
    parameters = parameters[["alpha_gain", "alpha_loss"]].assign(beta=parameters["Beta_Q"])
    signals = behavior.trajectories(trials, "q_two_rates", parameters)
    assert (signals["pe"] - theirs["RPE"]).abs().max() < 0.002
    at_theirs = np.log(signals["p_choice"]).groupby(trials["participant_id"]).sum()
    fits = read_result(results / "behavior/fits.tsv").query("model == 'q_two_rates'")
    assert (fits.set_index("participant_id")["log_likelihood"] >= at_theirs).all()


def write_zhang(source, folder):
    """The people share no voxel, so each one's summary series fills the same small block."""
    ids = [*range(1, 10), *range(11, 21), *range(22, 42)]
    onsets = loadmat(source / "derivatives/onset.mat", simplify_cells=True)["onset"]["sub"]
    values = loadmat(source / "derivatives/model_var.mat", simplify_cells=True)["model_var"]["sub"]
    affine = np.diag([2.0, 2, 2, 1])
    nib.save(nib.Nifti1Image(np.ones((3, 3, 3), np.uint8), affine), folder / "mask.nii")
    for path in sorted(source.glob("sub*/VOI_lVS_1.mat")):
        number = int(path.parent.name[3:])
        own, stem = ids.index(number), f"sub-{number:02}/func/sub-{number:02}_task-sit"
        events = pd.DataFrame({"onset": onsets[own]["cue"] + 22, "duration": 0})
        events = events.assign(reward=values[own]["reward"], vself=values[own]["vself"])
        write_table(events, folder / f"bids/{stem}_events.tsv")
        series = loadmat(path, simplify_cells=True)["Y"].astype(np.float32)
        bold = folder / f"fmriprep/{stem}_space-striatum_desc-preproc_bold.nii"
        bold.parent.mkdir(parents=True)
        nib.save(nib.Nifti1Image(np.tile(series, (3, 3, 3, 1)), affine), bold)
        bold.with_suffix(".json").write_text(json.dumps({"RepetitionTime": 2.51, "StartTime": 0}))
    settings = {
        "bids": "bids",
        "derivatives": "fmriprep",
        "space": "striatum",
        "first_level": {
            "mask": "mask.nii",
            "smoothing_fwhm": 0,
            "confounds": [],
            "hrf": "spm",
            "events": {"outcome": {"modulators": ["reward", "vself"]}},
        },
        "rois": {"striatum": {"mask": "mask.nii"}},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(settings))
    return folder / "config.yaml"


def test_zhang_striatum_responds_to_reward(real, tmp_path):
    config = write_zhang(real / "zhang2020-striatum", tmp_path)
    refused = socialrl("run", config, check=False)
    assert refused.returncode != 0
    assert "scaling: none" in refused.stderr
    assert not list(tmp_path.glob("results/sub-*/*statmap*"))

    socialrl("run", edit_config(config, {"first_level.scaling": "none"}))
    reward = read_result(tmp_path / "results/rois/tests.tsv").set_index("contrast")
    assert reward.loc["outcome_x_reward", "n"] == 16
    assert reward.loc["outcome_x_reward", "stat"] > 6


def test_cutler_rate_per_recipient_has_more_evidence_as_the_authors_found(real, tmp_path):
    socialrl("run", example("cutler2021", tmp_path, real, {"behavior.method": "em"}), "behavior")
    ours = read_result(tmp_path / "results/behavior/model_selection.tsv").set_index("name")
    theirs = pd.read_csv(real / "cutler2021-prosocial/PL_model_fit_statistics.csv")[:2]
    assert ours["log_evidence"].idxmax() == "q_per_recipient"
    fit = ours.loc[["q", "q_per_recipient"], "pseudo_r2"]
    np.testing.assert_allclose(fit, theirs["pseudoR2"], atol=0.02)


def test_leong_learning_rates_rank_people_as_the_authors_do(real, tmp_path):
    socialrl("run", example("leong2018", tmp_path, real), "behavior")
    ours = read_result(tmp_path / "results/behavior/fits.tsv").query("model == 'both'")
    ours = ours.sort_values("participant_id", key=lambda ids: ids.str[4:].astype(int))
    path = real / "leong2018-advice/results/Fits_RL_Expt3_Gen1.mat"
    theirs = loadmat(path, simplify_cells=True)["Fit"]["Result"]["BestFit"][:, 1]
    assert ours["alpha"].corr(pd.Series(theirs, ours.index), method="spearman") > 0.8
