import gzip
import shutil
import subprocess
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from socialrl.config import load_config
from socialrl.dataset import draft_config, load_study, preprocessed_runs
from socialrl.errors import UserError
from tests.dataset.building import (
    AFFINE,
    N_SCANS,
    SETTINGS,
    SPACE,
    confounds_of,
    events_of,
    says,
    write,
    write_image,
    write_recording,
)


def first_level(**changes):
    return {"first_level": SETTINGS["first_level"] | changes}


def test_a_sound_study(lab):
    study = lab.load()
    assert list(study.participants["participant_id"]) == ["sub-01", "sub-02", "sub-03"]
    assert (study.task, study.simulated, study.notes, len(study.exclusions)) == ("x", False, [], 0)
    run = study.runs["sub-02"][1]
    assert (run.label, run.bold, run.mask) == ("run-2", lab.bold(2, 2), lab.mask(2, 2))
    assert (run.confounds, run.shape) == ([lab.confounds(2, 2)], (3, 3, 3))
    np.testing.assert_allclose(run.frame_times, 0.9 + 2 * np.arange(N_SCANS))


def test_linked_read_only_inputs_are_read_and_left_alone(lab):
    store = lab.folder / "annex"
    store.mkdir()
    for number, path in enumerate([p for p in lab.folder.rglob("sub-*.*") if p.is_file()]):
        path.rename(store / str(number)).chmod(0o444)
        path.symlink_to(store / str(number))
    config = lab.config()
    before = {path: path.stat().st_mtime_ns for path in lab.folder.rglob("*")}
    assert load_study(config).runs["sub-01"][0].bold == lab.bold()
    assert {path: path.stat().st_mtime_ns for path in lab.folder.rglob("*")} == before


def unfetch(path):
    path.unlink()
    path.symlink_to("../../.git/annex/objects/absent")


def claim_enormous(path):
    header = nib.Nifti1Header()
    header.set_data_shape((30_000, 30_000, 30_000, 1000))
    path.write_bytes(gzip.compress(header.binaryblock + bytes(4)))


def with_gap(table, column):
    return table.assign(**{column: table[column].mask(table.index == 3)})


FAULTS = {
    "no bold": (lambda lab: lab.bold().unlink(), "sub-01_run-1: has no BOLD", "exclude.runs"),
    "no events": (lambda lab: lab.events().unlink(), "sub-01_run-1: has no events"),
    "no confounds": (lambda lab: lab.confounds().unlink(), "sub-01_run-1: has no confounds"),
    "no first run": (lambda lab: lab.remove("sub-01*run-*1_*"), "sub-01_run-1", "later runs"),
    "unfetched bold": (lambda lab: unfetch(lab.bold()), "preproc_bold.nii.gz", "datalad get"),
    "unfetched events": (lambda lab: unfetch(lab.events()), "events.tsv", "datalad get"),
    "unfetched sidecar": (lambda lab: unfetch(lab.sidecar()), "bold.json", "datalad get"),
    "unfetched confounds": (lambda lab: unfetch(lab.confounds()), "series.tsv", "datalad get"),
    "pointer file": (lambda lab: write(lab.bold(), "/annex/objects/MD5E-s1"), "datalad get"),
    "corrupt header": (lambda lab: write(lab.bold(), "hello"), "bold.nii.gz", "corrupt"),
    "enormous header": (lambda lab: claim_enormous(lab.bold()), "bold.nii.gz", "implausible"),
    "one volume": (lambda lab: write_image(lab.bold(), (3, 3, 3)), "one volume"),
    "confound rows": (lambda lab: write(lab.confounds(), confounds_of(39)), "39 rows", "40 scans"),
    "confound gap": (
        lambda lab: write(lab.confounds(), with_gap(confounds_of(), "rot_y")),
        "series.tsv, row 5, column 'rot_y'",
    ),
    "tr": (lambda lab: write_image(lab.bold(), tr=2.5), "2.5 s in its header but 2 s"),
    "tr in ms": (lambda lab: write(lab.sidecar(), {"RepetitionTime": 2000}), "cannot be seconds"),
    "tr as text": (lambda lab: write(lab.sidecar(), {"RepetitionTime": "2"}), "Write a number"),
    "broken sidecar": (lambda lab: write(lab.sidecar(), '{"StartTime": 1,}'), "not valid JSON"),
    "no reference": (lambda lab: write(lab.sidecar(), {"SliceTimingCorrected": True}), "StartTime"),
    "late reference": (lambda lab: write(lab.sidecar(), {"StartTime": 900}), "not within the TR"),
    "late onset": (
        lambda lab: write(lab.events(), events_of(1, 1, n_trials=12)),
        "events.tsv, row 12, column 'onset'",
        "outside the run",
    ),
    "onsets in ms": (
        lambda lab: write(lab.events(), events_of(1, 1).eval("onset = 1000 * onset")),
        "`units`",
    ),
    "no onset": (
        lambda lab: write(lab.events(), with_gap(events_of(1, 1), "onset")),
        "row 5, column 'onset'",
    ),
    "no modulator": (
        lambda lab: write(lab.events(), with_gap(events_of(1, 1), "outcome")),
        "row 5, column 'outcome'",
    ),
    "other grid": (lambda lab: write_image(lab.bold(), (4, 3, 3, 40)), "4x3x3", "3x3x3"),
    "flipped grid": (
        lambda lab: write_image(lab.bold(), affine=AFFINE * [-1, 1, 1, 1]),
        "sub-01_task-x_run-1",
        "differs from that of most",
    ),
    "other space": (
        lambda lab: lab.bold().rename(lab.bold(entities="space-T1w")),
        f"sub-01_run-1: has no BOLD in space {SPACE}",
    ),
    "two that fit": (
        lambda lab: shutil.copy(lab.bold(), lab.bold(entities=f"space-{SPACE}_res-2")),
        "2 files fit",
        "res-2_desc",
        "filters: {res: ",
    ),
    "wrong folder": (
        lambda lab: lab.rename("sub-01_task-x_run-01", "sub-02_task-x_run-01"),
        "different people",
    ),
    "not enrolled": (lambda lab: lab.write_participants(["1", "02", "03"]), "sub-01", "'sub-1'"),
    "enrolled twice": (
        lambda lab: lab.write_participants(["01", "02", "03", "sub-01"]),
        "participants.tsv, rows 2 and 5",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_gives_one_problem(lab, fault):
    damage, *parts = FAULTS[fault]
    damage(lab)
    says(lab.problem(), *parts)


@pytest.mark.parametrize("fault", ["corrupt header", "unfetched events", "no confounds", "tr"])
@pytest.mark.parametrize("exclude", [{"participants": ["01"]}, {"runs": ["sub-01_run-01"]}])
def test_what_is_excluded_cannot_block_the_study(lab, fault, exclude):
    FAULTS[fault][0](lab)
    study = lab.load(exclude=exclude, group={"tests": {}})
    assert [run.label for run in study.runs.get("sub-01", [])] == ["run-2"] * ("runs" in exclude)
    assert list(study.exclusions["rule"]) == list(exclude)


def test_all_problems_are_listed_at_once(lab):
    lab.bold(1, 1).unlink()
    write(lab.confounds(1, 2), confounds_of(10))
    write(
        lab.events(2, 1),
        events_of(2, 1)
        .replace({"choice": {"left": "up"}})
        .pipe(lambda t: pd.concat([t[:7], events_of(2, 1)[7:]])),
    )
    write(lab.events(3, 1), events_of(3, 1, n_trials=12))
    problems = lab.problems(
        results="bids", rois={"a": "striatun"}, **first_level(contrasts={"c": "x"})
    )
    says("\n".join(problems), "no BOLD", "10 rows", "third option", "outside the run", "striatun")
    says("\n".join(problems), "no regressor 'x'", "results: ")


def test_an_unknown_model_does_not_hide_other_problems(lab):
    problems = lab.problems(behavior={"paradigm": "bandit", "models": ["qq"]}, rois={"a": "mpf"})
    says("\n".join(problems), "'qq'", "'mpf'")


def group(formula):
    return {"group": {"tests": {"t": {"formula": formula, "term": formula}}}}


@pytest.mark.parametrize(
    "changes, parts",
    [
        ({"bids": "bid"}, ["bids: bid is not a folder"]),
        ({"derivatives": "bids"}, ["derivatives: bids has no"]),
        ({"task": "y"}, ["no events of 'y'"]),
        ({"space": "MNI152NLin2009Asym"}, [f"mean '{SPACE}'"]),
        ({"filters": {"res": 2}}, ["no file has res-2"]),
        ({"exclude": {"participants": ["1"]}}, ["sub-1 matches nobody", "'sub-01'"]),
        ({"exclude": {"participants": ["01", "02", "03"]}}, ["Nobody is left"]),
        ({"exclude": {"runs": ["sub-01_run-3"]}}, ["fits 0 runs"]),
        ({"exclude": {"runs": ["sub-01"]}}, ["sub-01_run-1"]),
        (first_level(contrasts={"c": "feedback_x_outcom"}), ["'feedback_x_outcome'"]),
        (first_level(events={"a": {"onset": "onst"}}), ["events.tsv", "mean 'onset'"]),
        (first_level(events={"a": {"modulators": ["pee"]}}), ["'pee'", "mean 'pe'"]),
        (first_level(confounds=["retroicor"]), ["sub-01_run-1: has no *_physio.tsv.gz"]),
        (group("aeg"), ["group.tests.t", "'age'"]),
        ({"behavior_analyses": {"between": "sex"}}, ["no column 'sex'"]),
        ({"roi_analyses": {"time_courses": {"t": {"event": "x", "signal": "pe"}}}}, ["event 'x'"]),
        ({"results": "."}, ["holds the input"]),
        ({"results": "fmriprep"}, ["holds the input"]),
        ({"results": "bids/sub-01/out"}, ["participant's data"]),
    ],
)
def test_faults_in_the_settings(lab, changes, parts):
    says(lab.problems(**changes)[0], *parts)


def test_results_may_be_a_derivative_but_not_someone_elses(lab):
    description = lab.folder / "bids/derivatives/ours/dataset_description.json"
    write(description, {"GeneratedBy": [{"Name": "socialrl"}]})
    lab.load(results="bids/derivatives/ours")
    write(description, {"GeneratedBy": [{"Name": "fMRIPrep"}]})
    says(lab.problem(results="bids/derivatives/ours"), "did not write")
    (lab.folder / "link").symlink_to("fmriprep")
    says(lab.problem(results="link"), "holds the input")


def test_covariates(empty):
    lab, ids = empty.build(people=8, runs=1), [f"{n:02}" for n in range(8, 0, -1)]
    lab.write_participants(ids)
    assert list(lab.load(**group("age")).participants["age"]) == [
        20 + n**2 for n in range(7, -1, -1)
    ]
    lab.write_participants(ids, age=[None, *range(7)])
    says(lab.load(**group("age")).notes[0], "sub-08", "age", "left out")
    lab.load(group={"tests": {"t": {"formula": "age", "term": "age", "where": "age != 'n/a'"}}})
    lab.write_participants(ids, age=["?", *range(7)])
    says(lab.problems(**group("age"))[0], "participants.tsv, row 2, column 'age'", "not a number")
    lab.load()


def test_people_without_data_are_listed_and_those_with_some_are_an_error(lab):
    lab.write_participants(["01", "02", "03", "04"])
    study = lab.load()
    assert study.exclusions[["participant_id", "rule"]].to_numpy().tolist() == [
        ["sub-04", "no_data"]
    ]
    write(lab.events(4, 1), events_of(4, 1))
    says(lab.problem(), "sub-04_run-1: has no BOLD")


def test_a_person_with_fewer_runs_is_noted(lab):
    lab.remove("sub-01*run-*2_*")
    says(lab.load().notes[0], "sub-01 (1)")


def test_motion_rules_and_min_runs(empty):
    lab = empty.build(people=4)
    write(lab.confounds(1, 2), confounds_of(step_mm=0.7))
    study = lab.load(exclude={"mean_fd_mm": 0.5})
    row = ["sub-01", "run", "run-2", "mean_fd_mm", pytest.approx(0.7), 0.5]
    assert study.exclusions.to_numpy().tolist() == [row]
    assert [run.label for run in study.excluded_runs["sub-01"]] == ["run-2"]
    assert (len(study.runs["sub-01"]), len(study.trials)) == (1, 64)
    study = lab.load(exclude={"mean_fd_mm": 0.5, "min_runs": 2})
    assert list(study.exclusions["rule"]) == ["mean_fd_mm", "min_runs"]
    assert "sub-01" not in {
        *study.runs,
        *study.trials["participant_id"],
        *study.participants["participant_id"],
    }


def test_a_bare_study_needs_no_confounds_masks_or_participants(lab):
    for pattern in ("*confounds*", "*mask*", "participants.tsv", "*preproc_bold.json"):
        lab.remove(pattern)
    study = lab.load(behavior=None, **first_level(confounds=[]))
    run = study.runs["sub-03"][0]
    assert (run.mask, run.confounds, run.start_time, study.trials) == (None, [], 1, None)
    assert list(study.participants.columns) == ["participant_id"]


def test_sidecars_are_inherited_and_the_nearest_prevails(lab):
    lab.remove("*preproc_bold.json")
    write(lab.folder / "fmriprep/task-x_bold.json", {"StartTime": 0.1})
    write(lab.folder / "fmriprep/task-y_bold.json", {"StartTime": 0.2})
    write(lab.folder / "fmriprep/sub-01/sub-01_task-x_run-02_bold.json", {"StartTime": 0.3})
    assert [run.start_time for run in lab.load().runs["sub-01"]] == [0.1, 0.3]


def test_old_fmriprep_does_not_record_its_slice_timing(lab):
    lab.sidecar().unlink()
    write(lab.folder / "bids/task-x_bold.json", {"RepetitionTime": 2, "SliceTiming": [0, 1, 1.5]})
    says(lab.problem(), "sub-01_task-x_run-1", "timing.start_time")


def test_the_config_may_give_the_clock(lab):
    write(lab.sidecar(), {"SliceTimingCorrected": True})
    config = lab.config(timing={"tr": 2.4, "start_time": 1.2})
    np.testing.assert_allclose(load_study(config).runs["sub-01"][0].frame_times[:2], [1.2, 3.6])


@pytest.mark.parametrize("step, unit", [(2000, "msec"), (1, "unknown"), (0, "sec")])
def test_headers_that_do_not_contradict_the_tr(lab, step, unit):
    write_image(lab.bold(), tr=step, unit=unit)
    assert lab.load().runs["sub-01"][0].tr == 2


def test_filters_choose_between_resolutions_and_acquisitions(lab):
    for path in list(lab.folder.rglob(f"*{SPACE}*")):
        shutil.copy(path, str(path).replace(SPACE, f"{SPACE}_res-02"))
    run = lab.load(filters={"res": 2}).runs["sub-01"][0]
    assert "res-02" in run.bold.name and "res-02" in run.mask.name
    assert lab.load(filters={"res": "none"}).runs["sub-01"][0].bold == lab.bold()
    lab.remove("*res-02*")
    for path in list(lab.folder.glob("fmriprep/*/func/*")):
        shutil.copy(path, str(path).replace("task-x", "task-x_acq-mb"))
    says(lab.problems(behavior=None)[0], "run-01_events.tsv: fits both", "acq-mb", "filters")
    run = lab.load(filters={"acq": "mb"}).runs["sub-01"][0]
    assert run.label == "acq-mb_run-1" and "acq-mb" in run.confounds[0].name


def test_a_filter_never_falls_back_on_other_files(lab):
    lab.rename(SPACE, f"{SPACE}_res-2", under="fmriprep/sub-01")
    says(lab.problems(filters={"res": 2})[0], "sub-02_run-1: has no BOLD")


def test_sessions_and_phase_directions(lab):
    for root in ("bids", "fmriprep"):
        for func in list(lab.folder.glob(f"{root}/sub-*/func")):
            (func.parent / "ses-01").mkdir()
            func.rename(func.parent / "ses-01/func")
    lab.rename("_task-x_", "_ses-01_task-x_dir-AP_")
    study = lab.load(exclude={"runs": ["sub-01_run-1"]})
    assert [run.label for run in study.runs["sub-01"]] == ["ses-1_dir-AP_run-2"]


def test_one_schedule_may_serve_all_runs_but_choices_may_not(lab):
    lab.remove("*events.tsv")
    write(lab.folder / "bids/task-x_events.tsv", events_of(1, 1))
    assert len(lab.load(behavior=None).runs["sub-03"][1].events) == 8
    says(lab.problems()[0], "task-x_events.tsv: fits both")


def test_recordings_are_needed_by_all_runs_once_one_has_them(lab):
    for person, run in [(1, 1), (1, 2), (2, 1), (2, 2), (3, 1)]:
        write_recording(lab.raw(person, run))
    says(lab.problem(), "sub-03_run-2: has no *_physio.tsv.gz")
    study = lab.load(physio={"bad_recordings": "skip_signal"})
    assert [path.name for path in study.runs["sub-02"][1].recordings] == [
        "sub-02_task-x_run-02_physio.tsv.gz"
    ]
    write_recording(lab.raw(3, 2), seconds=30)
    says(lab.problem(), "run-02_physio.tsv.gz covers")


def test_svo_logs_are_matched_by_id(lab):
    items = {
        "item": range(1, 7),
        "self": [85, 85, 50, 50, 100, 100],
        "other": [85, 15, 100, 100, 50, 50],
    }
    for one in ("01", "02"):
        write(lab.folder / f"svo/{one}.csv", pd.DataFrame(items))
    settings = {"svo": {"slider": "svo/{participant_id}.csv"}}
    says(lab.problem(**settings), "svo.slider", "nothing for sub-03")
    write(lab.folder / "svo/3.csv", pd.DataFrame(items))
    says(lab.problems(**settings)[0], "3.csv", "'sub-03'")
    lab.rename("3.csv", "03.csv")
    table = lab.load(**settings).svo_tables["slider"]
    assert table.groupby("participant_id")["self"].sum().to_dict() == dict.fromkeys(
        ["sub-01", "sub-02", "sub-03"], 470
    )


def test_simulated_data_says_so(lab):
    description = {"GeneratedBy": [{"Name": "socialrl.simulate"}]}
    write(lab.folder / "bids/dataset_description.json", description)
    assert lab.load().simulated
    table = {"paradigm": "bandit", "table": "bids/sub-*/func/*_events.tsv"}
    assert lab.load(bids=None, derivatives=None, first_level=None, behavior=table).simulated


def test_raw_scans_and_what_preprocessing_made_of_them(lab, monkeypatch):
    def load(**changes):
        config = lab.config(derivatives=None, preprocess="ants", **changes)
        return load_study(config, ants_on_path=False)

    def write_t1w(name):
        write_image(lab.folder / f"bids/{name[:6]}/anat/{name}_T1w.nii.gz", (60, 60, 60))

    for person in (1, 2, 3):
        for run in (1, 2):
            path = lab.folder / f"{lab.raw(person, run)}_bold.nii.gz"
            write_image(path, (24, 24, 20 + person, 40), np.diag([8, 8, 8, 1]))
    monkeypatch.setenv("PATH", "")
    problems = lab.problems(derivatives=None, preprocess="ants")
    says(" ".join(problems), "needs ANTs", "sub-01 has no T1w")
    for name in ("sub-01_run-1", "sub-01_run-2", "sub-02", "sub-03"):
        write_t1w(name)
    with pytest.raises(UserError, match="t1w_run: 1"):
        load()
    study = load(filters={"t1w_run": 2})
    assert [run.t1w.name for run in study.runs["sub-01"]] == ["sub-01_run-2_T1w.nii.gz"] * 2
    raw = study.runs["sub-02"]
    assert (raw[1].t1w.name, raw[1].shape) == ("sub-02_T1w.nii.gz", (24, 24, 22))
    done = preprocessed_runs(lab.folder / "fmriprep", "sub-02", raw)[1]
    assert (done.bold, done.confounds) == (lab.bold(2, 2), [lab.confounds(2, 2)])
    assert (done.start_time, done.shape, done.events is raw[1].events) == (0.9, (3, 3, 3), True)


def test_a_drafted_config_passes_the_checks(lab):
    (lab.folder / "bids/derivatives").mkdir()
    (lab.folder / "fmriprep").rename(lab.folder / "bids/derivatives/fmriprep")
    write(lab.folder / "bids/sub-01/func/sub-01_task-rest_events.tsv", "onset\tduration\n")
    write(lab.events(), events_of(1, 1).assign(**{"note: {x}": ["a\nseed: 5", "b"] * 4}))
    text = draft_config(lab.folder / "bids")
    says(text, "task: x  # or: rest", f"space: {SPACE}", "response_time", "age")
    config = load_config(write(lab.folder / "drafted.yaml", text))
    assert (config.seed, len(load_study(config).trials)) == (0, 48)
    with pytest.raises(UserError, match="has no events"):
        draft_config(lab.folder)


def test_checking_imports_nothing_heavy(lab):
    lab.config()
    code = (
        "import sys; from socialrl import config, dataset;"
        "dataset.load_study(config.load_config(sys.argv[1])); print(*sys.modules)"
    )
    command = [sys.executable, "-c", code, lab.folder / "config.yaml"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"nilearn", "scipy.stats", "matplotlib", "statsmodels", "numba"} & set(modules)
