"""One simulated person through the whole stage, against the simulator's truth.

The shared run is killed during normalisation and then resumed. Its second BOLD run is a copy of
the first whose sidecar does not name the phase-encoding axis, so it keeps its distortion.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest

from socialrl import preprocess
from socialrl.config.preprocess import Preprocess
from socialrl.preprocess import RawRun
from socialrl.preprocess.volumes import Volume
from socialrl.simulate import raw_study, scans
from socialrl.simulate.raw import raw_bold, raw_t1w
from socialrl.simulate.raw_head import MARKER_MM, phantom, rigid
from socialrl.tables import read_result
from tests.studies import once

pytestmark = pytest.mark.slow

SETTINGS = Preprocess(anatomy_mm=4, voxel_mm=3)
N_SCANS, N_UNSTEADY = 30, 2
MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
RUN = "import pickle, sys; from socialrl.preprocess import participant as p;"
RUN += "p(*pickle.load(sys.stdin.buffer))"


def start(arguments, home):
    process = subprocess.Popen(
        [sys.executable, "-c", RUN],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"HOME": str(home)},
        start_new_session=True,
    )
    process.stdin.write(pickle.dumps(arguments))
    process.stdin.flush()
    return process


def make(folder):
    raw = folder / "raw scans, [v1]"
    raw.mkdir(parents=True, exist_ok=True)
    t1w = raw / "sub-01_T1w.nii.gz"
    raw_t1w(0, "sub-01").image.to_filename(t1w)
    events, series, affine = raw_study.planted_series(N_SCANS, np.random.default_rng(0))
    truth = raw_bold(0, "sub-01", "run-1", series, affine, distortion_mm=8, n_unsteady=N_UNSTEADY)
    runs = [
        RawRun(raw / "sub-01_task-x_run-1_bold.nii.gz", truth.sidecar),
        RawRun(raw / "sub-01_task-x_run-2_bold.nii", {"RepetitionTime": 2.0}),
    ]
    for run in runs:
        truth.image.to_filename(run.bold)
    for path in raw.iterdir():
        path.chmod(0o444)

    scratch, home = folder / "scratch space, 1", folder / "no home"
    arguments = (t1w, runs, SETTINGS, folder / "out put", scratch)
    with start(arguments, home) as first:
        while not list(scratch.glob("*/normalise/start.mat")):
            assert first.poll() is None
            time.sleep(0.05)
        os.killpg(first.pid, signal.SIGKILL)
    with start(arguments, home) as second:
        log = second.communicate()[0].decode()
    assert second.returncode == 0, log
    known = {"t1w": t1w, "runs": runs, "events": events, "motion": truth.motion, "log": log}
    (folder / "known.pickle").write_bytes(pickle.dumps(known | {"scratch": scratch, "home": home}))


@pytest.fixture(scope="session")
def person(ants, tmp_path_factory):
    folder = once(tmp_path_factory, "preprocessed", make)
    person = SimpleNamespace(**pickle.loads((folder / "known.pickle").read_bytes()))
    person.output = folder / "out put"
    person.anatomy = preprocess.anatomy_files(person.t1w, SETTINGS, person.output)
    person.corrected, person.distorted = (
        preprocess.run_files(run.bold, SETTINGS, person.output) for run in person.runs
    )
    return person


def effect_map(person, files, signal):
    times = raw_study.TR * np.arange(N_SCANS) + json.loads(files.sidecar.read_text())["StartTime"]
    events = person.events
    others = [name for name in raw_study.PEAKS_MM if name != signal]
    courses = [
        scans.response(times, events["onset"], events[n].to_numpy()) for n in [signal, *others]
    ]
    design = np.column_stack([*courses, np.ones(N_SCANS), times])[N_UNSTEADY:]
    effect = nib.load(files.bold).get_fdata()[..., N_UNSTEADY:] @ np.linalg.pinv(design)[0]
    mean, mask = Volume.load(files.boldref), Volume.load(files.mask)
    return mean.with_values(effect / np.maximum(mean.values, 1) * mask.values).smoothed(6)


def test_motion_is_recovered_with_its_signs(person):
    found = read_result(person.corrected.confounds)[MOTION].to_numpy()
    assert np.abs(person.motion[:, :3]).max() > 1
    np.testing.assert_allclose(found[:, :3], person.motion[:, :3], atol=0.2)
    np.testing.assert_allclose(found[:, 3:], person.motion[:, 3:], atol=np.radians(0.2))


def test_motion_is_removed_from_the_series(person):
    mask = Volume.load(person.corrected.mask).values > 0
    after = nib.load(person.corrected.bold).get_fdata()[mask][:, N_UNSTEADY:]
    before = nib.load(person.runs[0].bold).get_fdata()[..., N_UNSTEADY:]
    before = before[before.mean(axis=3) > 400]
    assert after.std(axis=1).mean() < 0.5 * before.std(axis=1).mean()


def test_brain_overlaps_the_template(person):
    mask = Volume.load(person.anatomy.mask)
    truth = Volume(phantom().brain.astype(float), phantom().affine).at(mask.points()) > 0.5
    assert 2 * np.sum(mask.values * truth) / (mask.values.sum() + truth.sum()) > 0.9
    verdicts = read_result(person.anatomy.quality)
    assert len(verdicts) == 4 and verdicts["passed"].all()


def test_left_stays_left(person):
    sides = np.array([MARKER_MM, np.multiply(MARKER_MM, [-1, 1, 1])])
    left, right = Volume.load(person.anatomy.t1w).at(sides)
    assert left < 0.6 * right
    left, right = Volume.load(person.corrected.boldref).at(sides)
    assert left > 1.2 * right


def test_bias_is_removed(person):
    t1w = Volume.load(person.anatomy.t1w)
    truth = Volume(phantom().t1w, phantom().affine).as_seen_at(4).at(t1w.points())
    white = (truth > 500) & (Volume.load(person.anatomy.mask).values > 0)
    planted = raw_t1w(0, "sub-01", voxel_mm=6)
    remaining = np.log(t1w.values[white] / truth[white])
    assert remaining.std() < 0.5 * np.log(planted.bias[planted.brain]).std()


@pytest.mark.parametrize("signal", raw_study.PEAKS_MM)
def test_planted_effects_peak_within_one_voxel(person, signal):
    effect = effect_map(person, person.corrected, signal)
    peak = effect.points().reshape(-1, 3)[effect.values.argmax()]
    assert np.abs(peak - raw_study.PEAKS_MM[signal]).max() <= SETTINGS.voxel_mm


def test_distortion_is_reduced(person):
    def error_mm(files):
        effect = effect_map(person, files, "pe_other")
        blob = effect.with_values(np.maximum(effect.values - effect.values.max() / 2, 0))
        return np.linalg.norm(blob.centroid() - raw_study.PEAKS_MM["pe_other"])

    assert error_mm(person.distorted) > 3
    assert error_mm(person.corrected) < 0.5 * error_mm(person.distorted)


def test_series_is_whole_and_on_the_promised_grid(person):
    affine, shape = preprocess.output_grid(SETTINGS)
    bold = nib.load(person.corrected.bold)
    assert bold.shape == (*shape, N_SCANS) and bold.header.get_zooms()[3] == 2
    np.testing.assert_array_equal(bold.affine, affine)
    sidecar = json.loads(person.corrected.sidecar.read_text())
    assert (sidecar["StartTime"], sidecar["SliceTimingCorrected"]) == (1, False)


def test_confounds_follow_their_definitions(person):
    table = read_result(person.corrected.confounds)
    steps = table[MOTION].diff().abs() * [1, 1, 1, 50, 50, 50]
    np.testing.assert_allclose(table["framewise_displacement"], steps.sum(axis=1, skipna=False))
    np.testing.assert_array_equal(table.filter(like="non_steady"), np.eye(N_SCANS, N_UNSTEADY))

    brain = nib.load(person.corrected.bold).get_fdata()[
        Volume.load(person.corrected.mask).values > 0
    ]
    dvars = 1000 * np.sqrt(np.mean(np.diff(brain) ** 2, axis=0)) / np.median(brain)
    np.testing.assert_allclose(table["dvars"][1:], dvars, rtol=0.05)
    np.testing.assert_allclose(table["global_signal"], brain.mean(axis=0), rtol=0.01)
    assert table["csf"].mean() > 1.3 * table["white_matter"].mean()

    components = table.filter(like="a_comp_cor")
    np.testing.assert_allclose(components.T @ components, np.eye(20), atol=1e-8)
    described = json.loads(person.corrected.confounds_sidecar.read_text())
    assert {described[name]["Mask"] for name in components} == {"combined"}


def test_an_interrupted_run_resumes_and_cleans_up(person):
    assert 'Executing "normalise"' in person.log
    assert 'Executing "extract_brain"' not in person.log
    assert not person.scratch.exists() and not person.home.exists()


def test_neither_threads_nor_interruption_nor_other_runs_change_a_byte(person, tmp_path):
    preprocess.participant(
        person.t1w, person.runs[:1], SETTINGS, tmp_path / "out", tmp_path / "scratch", threads=2
    )
    written = [p for p in (tmp_path / "out").rglob("sub-*.*") if not p.name.endswith("qc.tsv")]
    assert len(written) == 10
    for path in written:
        assert (
            path.read_bytes() == (person.output / path.relative_to(tmp_path / "out")).read_bytes()
        )


def test_a_failed_normalisation_is_flagged(person, tmp_path):
    image, t1w = nib.load(person.t1w), tmp_path / "sub-01_T1w.nii"
    back_to_front = rigid(np.r_[0, 0, 0, 0, 0, np.pi]) @ image.affine
    nib.Nifti1Image(image.dataobj, back_to_front).to_filename(t1w)
    verdicts = preprocess.participant(t1w, [], SETTINGS, tmp_path / "out", tmp_path / "scratch")
    assert not verdicts["passed"].all(), verdicts
