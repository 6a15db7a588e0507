"""Inputs that look sound and would give wrong numbers, or fail only inside a job."""

import gzip
import unicodedata

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from socialrl import first_level
from socialrl.errors import UserError
from socialrl.first_level.basis import run_bases
from socialrl.images import load_volume
from socialrl.tables import read_table, select_rows
from tests.dataset.building import (
    AFFINE,
    MOTION,
    N_SCANS,
    SPACE,
    events_of,
    says,
    write,
    write_image,
    write_recording,
)
from tests.dataset.test_study import first_level as glm
from tests.dataset.test_study import group, unfetch
from tests.dataset.test_trials import everyone, same_trials, table_only


@pytest.fixture
def lab(empty):
    return empty.build(people=3, runs=1)


def first_run(lab, **changes):
    return lab.load(**changes).runs["sub-01"][0]


@pytest.mark.parametrize(
    "raw, derived, expected",
    [({}, {}, 1), ({}, {"DelayTime": 1.2}, 0.4), ({"SliceTiming": [0, 1, 0.5, 1.5]}, {}, 0.75)],
)
def test_uncorrected_slices_stand_for_the_middle_of_their_times(lab, raw, derived, expected):
    write(lab.folder / "bids/task-x_bold.json", {"RepetitionTime": 2, **raw})
    write(lab.sidecar(), {"SliceTimingCorrected": False, **derived})
    assert first_run(lab).start_time == pytest.approx(expected)


@pytest.mark.parametrize("times", [[0, 1000, 500, 1500], "ascending"])
def test_slice_times_must_be_seconds(lab, times):
    write(lab.folder / "bids/task-x_bold.json", {"RepetitionTime": 2, "SliceTiming": times})
    write(lab.sidecar(), {"SliceTimingCorrected": False})
    says(lab.problem(), "SliceTiming", "not within the TR")


def test_a_multi_echo_run_inherits_from_its_echoes(lab):
    for echo in (1, 2):
        stem = f"{lab.raw(1, 1)}_echo-{echo}_part-mag_bold"
        write_image(lab.folder / f"{stem}.nii.gz")
        write(lab.folder / f"{stem}.json", {"SliceTiming": [0, 0.5]})
    write(lab.sidecar(), {"SliceTimingCorrected": False})
    assert first_run(lab).start_time == 0.25


def test_volumes_must_be_evenly_spaced(lab):
    times = 2.0 * np.arange(N_SCANS)
    write(lab.sidecar(), {"StartTime": 0.5, "VolumeTiming": list(times)})
    assert first_run(lab, timing={"tr": 2}).frame_times[-1] == times[-1] + 0.5
    write(lab.sidecar(), {"StartTime": 0.5, "VolumeTiming": list(times + 3 * (times > 9))})
    says(lab.problem(timing={"tr": 2}), "VolumeTiming")


def test_volumes_that_preprocessing_cut_move_the_clock(lab):
    for person in (1, 2, 3):
        write_image(lab.folder / f"{lab.raw(person, 1)}_bold.nii.gz", (3, 3, 3, N_SCANS + 3))
    says(lab.problems()[0], "3 volume(s) fewer", "plus 6 s")
    assert first_run(lab, timing={"start_time": 6.9}).frame_times[1] == 8.9
    says(lab.problem(timing={"start_time": 9}), "after the first scan")


def test_an_image_must_tell_left_from_right(lab):
    image = nib.Nifti1Image(np.ones((3, 3, 3), np.uint8), None)
    image.to_filename(lab.folder / "mask.nii")
    says(lab.problem(**glm(mask="mask.nii")), "mask.nii", "left from right")
    write_image(lab.folder / "mask.nii")
    says(lab.problem(**glm(mask="mask.nii")), "mask.nii", "40 volumes")


@pytest.mark.parametrize("slope, expected", [(0, 7), (np.nan, 7), (2, 17)])
def test_nifti_scaling_and_the_sforms_precedence(tmp_path, slope, expected):
    header = nib.Nifti1Image(np.zeros((2, 2, 2), np.int16), AFFINE).header
    header.set_qform(np.eye(4), code=1)
    header["scl_slope"], header["scl_inter"], header["vox_offset"] = slope, 3, 352
    voxels = np.full(8, 7, np.int16).tobytes()
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(4) + voxels)
    values, affine = load_volume(tmp_path / "a.nii")
    assert (values == expected).all() and (affine == AFFINE).all()


def test_the_runs_masks_are_needed_only_outside_mni_space(lab):
    unfetch(lab.mask())
    lab.load()
    lab.rename(SPACE, "T1w")
    says(lab.problem(space="T1w", rois={}), "mask.nii.gz", "datalad get")
    lab.remove("*mask*")
    says(lab.problem(space="T1w", rois={}), "first_level.mask")


def test_a_bare_events_file_serves_the_task_of_the_scans(lab):
    lab.remove("*events.tsv")
    write(lab.folder / "bids/events.tsv", events_of(1, 1))
    write_image(lab.folder / f"{lab.raw(1, 1)}_bold.nii.gz")
    assert len(first_run(lab, behavior=None).events) == 8


def test_runs_cannot_share_their_motion(empty):
    lab = empty.build()
    for person in (1, 2, 3):
        np.savetxt(lab.folder / f"rp_0{person}.txt", np.zeros((N_SCANS, 6)))
    says(lab.problems(**glm(confound_files="rp_{sub}.txt"))[0], "sub-01_run-1, sub-01_run-2")


def test_compcor_needs_its_high_pass(lab):
    settings = lab.config(**glm(confounds=["tcompcor1"], high_pass_seconds=200)).first_level
    says(first_level.problems(settings)[0], "128 s", "cosine*")
    assert not first_level.problems(settings.model_copy(update={"high_pass_seconds": 128}))


def test_check_and_the_solver_agree_on_when_scans_are_too_few(lab):
    motion = np.random.default_rng(0).normal(size=(N_SCANS, 6))
    for person in (1, 2, 3):
        write(lab.confounds(person), pd.DataFrame(motion, columns=MOTION))
    # 3 task columns, 24 of motion, a drift and a constant leave 11 scans, and AR(1) needs 7.
    changes = {"events": {"a": {"onset": "onset"}}, "confounds": ["motion24"]}
    run = first_run(lab, **glm(**changes, dummy_scans=4))
    says(lab.problems(**glm(**changes, dummy_scans=5))[0], "sub-01_run-1: 34 regressors (5 for")

    def df(dummy_scans):
        settings = lab.config(**glm(**changes, dummy_scans=dummy_scans)).first_level
        confounds = first_level.read_confounds(run.confounds, N_SCANS, settings)
        inputs = first_level.RunInputs("run-1", run.events, 2, N_SCANS, 0.9, confounds)
        return run_bases(first_level.make_design([inputs], settings), 1, False)[0].df

    assert df(4) == 7
    with pytest.raises(UserError, match="34 regressors"):
        df(5)


def test_recordings_are_counted_and_their_first_rows_read(lab):
    for person in (1, 2, 3):
        write_recording(lab.raw(person, 1))
    says(lab.problems(physio={"cardiac_order": 10})[0], "too few")
    says(lab.problems(physio={"alignment": "first_trigger"})[0], "no triggers")
    text = b"cardiac\trespiratory\n" + b"1\t2\n" * 4000
    (lab.folder / f"{lab.raw(1, 1)}_physio.tsv.gz").write_bytes(gzip.compress(text))
    says(lab.problem(physio={"bad_recordings": "skip_signal"}), "physio.tsv.gz", "no header")


@pytest.mark.parametrize(
    "columns, event, more, message",
    [
        ("onset = onset", {"units": "ms"}, {}, "into the first 0.059 of 80 s"),
        ("onset = onset / 60", {}, {}, "into the first 0.97 of 80 s"),
        ("onset = 1000 * (onset - 2.5)", {}, {"events_outside_run": "drop"}, "far outside"),
        ("duration = 100", {}, {}, "through many later ones"),
        ("onset = onset", {"duration": 500}, {}, "Give it in seconds"),
    ],
)
def test_times_in_other_units(lab, columns, event, more, message):
    write(lab.events(), events_of(1, 1).eval(columns))
    says(lab.problems(**glm(events={"a": event}, **more))[0], message)


def test_onsets_in_scans_are_pointed_out(lab):
    for person in (1, 2, 3):
        write(lab.events(person), events_of(person, 1).eval("onset = onset / 2"))
    says(lab.load().notes[0], "after 37% of its run", "not scans")


def test_a_label_that_no_run_has_is_a_mistake(lab):
    for person, kinds in [(1, ["main", "main"]), (2, ["main", "practice"]), (3, ["main"] * 2)]:
        write(lab.events(person), events_of(person, 1).assign(phase=kinds * 4))
    lab.load(**glm(events={"a": {"where": "phase != 'practice'"}}))
    misspelt = "phase != 'practise'"
    says(lab.problem(**glm(events={"a": {"where": misspelt}})), "events.a", "mean 'practice'")
    says(lab.problem(behavior={"paradigm": "bandit", "where": misspelt}), "mean 'practice'")


def test_runs_that_restart_with_each_session_are_not_interleaved(empty):
    table = everyone().rename(columns={"run": "session"})
    table["run"] = np.tile(np.repeat([1, 2], 4), 6)
    for trial in (np.tile(range(4), 12), np.tile(range(16), 3)):
        write(empty.folder / "t.csv", table.assign(trial=trial))
        says(empty.problem(**table_only()), "order is unclear", "[session, run]")
        trials = empty.load(**table_only(columns={"run": ["session", "run"]})).trials
        assert list(trials["source_row"]) == list(range(2, 50))


def test_response_times_that_are_divided_twice(empty):
    write(empty.folder / "t.csv", everyone())
    same_trials(empty.load(**table_only()))
    columns = {"rt": {"column": "response_time", "units": "ms"}}
    says(empty.problem(**table_only(columns=columns)), "median response time is 0.000")
    says(empty.problem(**table_only(missed="trial > 0")), "no trial has a response")


def test_thousands_separators_do_not_make_a_covariate_a_factor(empty):
    lab = empty.build(people=8, runs=1)
    lab.write_participants([f"0{n}" for n in range(1, 9)], pay=["1,500", "2,000"] * 4)
    says(lab.problem(**group("pay")), "'1,500' is ambiguous")


def test_text_that_looks_the_same_is_the_same(tmp_path):
    labels = [unicodedata.normalize(form, "âgé") for form in ("NFC", "NFD")]
    (tmp_path / "t.tsv").write_text("\n".join(["group", *labels]), encoding="utf-8")
    assert select_rows(read_table(tmp_path / "t.tsv"), "group\xa0== 'âgé'").all()


def test_one_exclusion_needs_no_list(empty):
    assert "sub-02" not in empty.build(people=4).load(exclude={"participants": "02"}).runs


def test_a_run_does_not_take_events_that_are_not_its_own(empty):
    lab = empty.build()
    lab.events(1, 2).unlink()
    write(lab.folder / "bids/sub-01/beh/sub-01_task-x_events.tsv", events_of(9, 9))
    write(lab.folder / f"{lab.raw(2, 1)}_version-old_events.tsv", events_of(9, 9))
    absent, rivals = lab.problems()
    says(absent, "sub-01_run-2: has no events")
    says(rivals, "2 files fit", "version-old")


def test_numbered_tasks_and_nested_derivatives(lab):
    lab.rename("task-x", "task-01")
    study = lab.load(task="01", derivatives=".", results="../out")
    assert (study.task, study.runs["sub-01"][0].start_time) == ("01", 0.9)


@pytest.mark.parametrize(
    "event",
    [
        {"where": "pe > 0 and choise == 'left'"},
        {"where": "pe > 0", "split_by": "choise"},
        {"modulators": [{"column": "pe", "where": "choise == 'left'"}]},
    ],
)
def test_columns_beside_a_signal_are_checked_before_it_exists(lab, event):
    says(lab.problem(**glm(events={"a": event})), "'choise'", "mean 'choice'")


def test_a_mask_must_meet_the_scans(lab):
    write_image(lab.folder / "mask.nii", (3, 3, 3), AFFINE + 500 * np.eye(4, k=3))
    says(lab.problem(**glm(mask="mask.nii")), "no voxel inside")


def test_empty_lists_and_unknown_home_folders(lab):
    config = lab.config(exclude={"runs": None}, results="~no-such-user")
    assert (config.exclude.runs, config.results) == ([], lab.folder / "~no-such-user")
