"""The worked configs on the public data, unedited. Absent scans are stood in for by tiny images."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

from socialrl import behavior, first_level, physio
from socialrl.config import load_config
from socialrl.dataset import draft_config, load_study, with_signals
from socialrl.errors import UserError
from tests.conftest import ROOT
from tests.dataset.building import SPACE, confounds_of, events_of, says, write, write_image


@pytest.fixture
def example(tmp_path):
    def example(name, data, **overrides):
        if data != tmp_path / "data" and not (tmp_path / "data").exists():
            (tmp_path / "data").symlink_to(data)
        return load_config(shutil.copy(ROOT / "examples" / f"{name}.yaml", tmp_path), overrides)

    return example


def linked(source, folder):
    """A tree of links to a dataset, to which files can be added."""
    shutil.copytree(source, folder, copy_function=os.symlink)
    for path in (folder, *folder.rglob("*/")):
        path.chmod(0o755)
    return folder


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.yaml")), ids=lambda p: p.stem)
def test_every_example_is_a_valid_config(path):
    assert load_config(path).results.name == path.stem


def test_ds002543_trials(example, real):
    study = load_study(example("ds002543", real))
    trials = study.trials
    files = sorted((real / "ds002543-rl-events").glob("sub-*/func/*events.tsv"))
    theirs = pd.concat([pd.read_csv(path, sep="\t") for path in files], ignore_index=True)
    assert len(study.participants) == 30
    assert list(study.exclusions["rule"]) == ["no_data"] * 19
    np.testing.assert_array_equal(trials["rpe"], theirs["RPE"])
    np.testing.assert_array_equal(trials["missed"], theirs["Response"] == "omission")
    np.testing.assert_array_equal(trials["outcome"], theirs["Balance"].map({1: 1, -1: 0}))
    assert trials.loc[trials["missed"], ["choice", "rt"]].isna().all(axis=None)
    assert set(trials["context"]) == {"AB", "CD", "EF"}


def test_cutler_trials(example, real):
    study = load_study(example("cutler2021", real))
    theirs = pd.read_csv(real / "cutler2021-prosocial/Task_data_trial_by_trial.csv").query(
        "ID != 201"
    )
    np.testing.assert_array_equal(study.trials["choice"], theirs["choice"])
    np.testing.assert_array_equal(study.trials["missed"], theirs["choice"].isna())
    with pytest.raises(UserError, match=r"row 10946 .*: repeats trial 2_1_1 of sub-201"):
        load_study(example("cutler2021", real, exclude={}))
    assert study.participants["group"].value_counts().to_dict() == {1: 75, 2: 75}
    assert study.trials.loc[0, ["participant_id", "block"]].tolist() == ["sub-101", "3_1"]
    assert study.trials.loc[0, "rt"] == pytest.approx(1.2474)


def test_rhoads_trials(example, real):
    trials = load_study(example("rhoads", real)).trials
    assert trials.groupby("participant_id").size().to_dict() == {
        f"sub-0{n}": 96 for n in range(1, 8)
    }
    assert ((trials["choice"] == "chosen_stim_1") == (trials["chosen_stim_1"] == 1)).all()


def test_leong_trials(example, real):
    assert load_study(example("leong2018", real)).trials.shape[0] == 86 * 60
    trials = load_study(example("leong2018-advice-phase", real)).trials.dropna(subset="followed")
    # Following good advice and rejecting bad advice are the two ways to win.
    assert ((trials["followed"] == trials["accurate"]) == (trials["outcome"] == 1)).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["ds002543", "cutler2021", "rhoads", "leong2018", "leong2018-advice-phase"]
)
def test_real_choices_go_through_fitting(example, real, name):
    config = example(name, real)
    study = load_study(config)
    model = next(iter(behavior.load_models(config.behavior)))
    fits = behavior.fit_models(study.trials, config.behavior, seed=0, models=[model])
    assert list(fits["participant_id"]) == list(study.participants["participant_id"])
    assert np.median(fits["log_likelihood"] / fits["n_trials"]) > np.log(0.5)
    own = study.trials[study.trials["participant_id"] == fits["participant_id"][0]]
    signals = behavior.signals(own, fits, model, config.behavior)
    assert with_signals(own, signals).loc[~own["missed"], "p_choice"].between(0, 1).all()


def test_ds003745_has_its_unfilled_runs_named_even_without_scans(example, real):
    with pytest.raises(UserError) as raised:
        load_study(example("ds003745", real, exclude={}))
    scans, *unfilled = raised.value.problems
    says(scans, "no preprocessed BOLD")
    for problem, one in zip(unfilled, ("sub-134", "sub-138"), strict=True):
        says(problem, f"{one}_task-trust_run-05_events.tsv", "no rows", f"{one}_run-5")


@pytest.mark.slow
def test_ds003745_gives_designs(example, real, tmp_path):
    root = linked(real / "ds003745-trust", tmp_path / "data/ds003745-trust")
    for events in root.glob("sub-*/func/*_events.tsv"):
        name = events.name.removesuffix("_events.tsv").replace("run-0", "run-")
        stem = root / "derivatives/fmriprep" / events.parent.relative_to(root) / name
        write_image(
            stem.with_name(f"{name}_space-{SPACE}_desc-preproc_bold.nii.gz"),
            (2, 2, 2, 217),
            tr=2.02,
        )
        if not name.startswith("sub-104"):
            write(stem.with_name(f"{name}_space-{SPACE}_desc-preproc_bold.json"), {"StartTime": 1})
            components = {f"a_comp_cor_0{n}": 0 for n in range(6)}
            table = confounds_of(217).assign(**components)
            write(stem.with_name(f"{name}_desc-confounds_timeseries.tsv"), table)
            masks = {column: {"Mask": "combined", "Retained": True} for column in components}
            write(stem.with_name(f"{name}_desc-confounds_timeseries.json"), masks)

    config = example("ds003745", root.parent)
    study = load_study(config)
    says(" ".join(study.notes), "sub-106 (3), sub-109 (2), sub-110 (2), sub-136 (2)")
    inputs = [
        first_level.RunInputs(
            run.label,
            run.events,
            run.tr,
            run.n_scans,
            run.start_time,
            first_level.read_confounds(run.confounds, run.n_scans, config.first_level),
        )
        for run in study.runs["sub-104"]
    ]
    assert [(run.tr, run.start_time) for run in inputs] == [(2.02, 0.972)] * 5
    design = first_level.make_design(inputs, config.first_level)
    assert len(design.runs) == 5
    for run in design.runs:
        assert run.task["choice_x_trust_value"].std() > 0
        assert {"trans_x", "rot_z", "a_comp_cor_05"} <= set(run.nuisance)
        assert len(run.matrix) == 217 and np.isfinite(run.matrix).all(axis=None)

    drafted = write(tmp_path / "drafted.yaml", draft_config(root))
    assert len(load_study(load_config(drafted, {"exclude": config.exclude})).runs) == 32


@pytest.mark.slow
def test_ds210_gives_regressors_for_everyone(example, real, tmp_path):
    root = linked(real / "physio-ds210", tmp_path / "data/physio-ds210")
    write(root / "task-cuedSGT_bold.json", {"RepetitionTime": 2})
    write(root / "task-cuedSGT_events.tsv", events_of(1, 1))
    for folder in sorted(root.glob("sub-*")):
        stem = f"derivatives/fmriprep/{folder.name}/func/{folder.name}_task-cuedSGT_run-1"
        write_image(root / f"{stem}_space-{SPACE}_desc-preproc_bold.nii.gz", (2, 2, 2, 260))
        write(root / f"{stem}_desc-confounds_timeseries.tsv", confounds_of(260))
    config = example("ds210", root.parent)
    study = load_study(config)
    assert len(study.runs) == 10
    for (run,) in study.runs.values():
        table = physio.regressors(run.recordings, run.frame_times, run.tr, config.physio).regressors
        assert table.shape == (260, 18)
        assert (table.std() > 0.3).all()


@pytest.mark.parametrize(
    "tree, person, task, space, n_runs, confounds, mask",
    [
        ("ds001734-v1.1.4", "sub-001", "MGT", SPACE, 4, "bold_confounds", "brainmask"),
        ("ds002790-aomic", "sub-0001", "workingmemory", SPACE, 1, "regressors", "brain_mask"),
        ("ds000001-v20.2.0rc0", "sub-10", "balloonanalogrisktask", SPACE, 3, "series", "res-2"),
        ("../ds003745-trust", "sub-104", "trust", SPACE, 5, "series", "brain_mask"),
        ("ds005625-v24.1.1", "sub-042", "restingstate", "MNI152NLin6Asym", 1, "series", "res-02"),
    ],
)
def test_real_fmriprep_trees(empty, real, tree, person, task, space, n_runs, confounds, mask):
    for line in (real / "fmriprep" / tree / "LISTING.txt").read_text().splitlines():
        if line.startswith((person, f"derivatives/fmriprep/{person}")):
            is_raw = line.startswith(person) and tree.endswith(("aomic", "trust"))
            path = empty.folder / ("bids" if is_raw else "fmriprep") / line[line.index(person) :]
            if path.name.endswith(".nii.gz"):
                is_series = path.name.endswith(("bold.nii.gz", "preproc.nii.gz"))
                write_image(path, (2, 2, 2, 40) if is_series else (2, 2, 2))
            else:
                tables = confounds_of() if "confounds" in path.name else events_of(1, 1)
                write(path, tables if path.suffix == ".tsv" else "{}")
    write(empty.folder / f"bids/task-{task}_bold.json", {"RepetitionTime": 2})
    write(empty.folder / f"bids/task-{task}_events.tsv", events_of(1, 1))
    settings = {"events": {"trial": {}}, "confounds": ["motion"]}
    study = empty.load(
        task=task, space=space, behavior=None, first_level=settings, group={"tests": {}}
    )
    runs = study.runs[person]
    assert len(runs) == n_runs
    for number, run in enumerate(runs, 1):
        assert run.label.endswith(f"run-{number}")
        says(run.bold.name, f"space-{space}_", "preproc")
        says(run.mask.name, f"space-{space}_", mask)
        says(
            run.confounds[0].name, confounds, run.bold.name.split("_space")[0].removesuffix("_bold")
        )
