"""What is known, and refused, before ANTs runs."""

import os
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from socialrl import preprocess
from socialrl.config.preprocess import Preprocess
from socialrl.errors import UserError
from socialrl.preprocess import RawRun
from socialrl.preprocess.scans import RawScan
from socialrl.preprocess.template import template_brain

SIDECAR = {"RepetitionTime": 2.0}


def image(path, shape, voxel_mm=20.0, placed=True):
    affine = np.diag([voxel_mm] * 3 + [1])
    nib.Nifti1Image(np.ones(shape, np.int16), affine if placed else None).to_filename(path)
    return path


@pytest.fixture
def t1w(tmp_path):
    return image(tmp_path / "sub-01_T1w.nii.gz", (10, 10, 10))


@pytest.fixture
def bold(tmp_path):
    return image(tmp_path / "sub-01_task-x_bold.nii.gz", (10, 10, 10, 12))


def test_sound_scans_have_no_problems(t1w, bold):
    sidecar = SIDECAR | {"PhaseEncodingDirection": "j-", "SliceTiming": [0, 1.0]}
    assert preprocess.scan_problems("sub-01", t1w, [RawRun(bold, sidecar)]) == []


def test_missing_ants_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    (problem,) = preprocess.problems(Preprocess())
    assert "conda-forge" in problem
    assert preprocess.problems(Preprocess(), ants_on_path=False) == []


def test_missing_t1w(bold):
    (problem,) = preprocess.scan_problems("sub-01", None, [RawRun(bold, SIDECAR)])
    assert "sub-01 has no T1w" in problem


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"shape": (10, 10, 10)}, "single 3D volume"),
        ({"shape": (10, 10, 10, 1)}, "single 3D volume"),
        ({"shape": (10, 10, 10, 4)}, "has 4 scans"),
        ({"shape": (10, 10, 10, 12), "voxel_mm": 0.02}, "voxel sizes"),
        ({"shape": (120, 40, 40, 12), "placed": False}, "left from right"),
    ],
)
def test_unusable_series(t1w, bold, options, words):
    run = RawRun(image(bold, **options), SIDECAR)
    (problem,) = preprocess.scan_problems("sub-01", t1w, [run])
    assert words in problem and str(bold) in problem


@pytest.mark.parametrize(
    "fault",
    [
        {"PhaseEncodingDirection": "AP"},
        {"SliceTiming": [0, 1000]},
        {"DelayTime": "none"},
        {"RepetitionTime": None},
    ],
)
def test_unusable_sidecar(t1w, bold, fault):
    (problem,) = preprocess.scan_problems("sub-01", t1w, [RawRun(bold, SIDECAR | fault)])
    assert next(iter(fault)) in problem


def test_truncated_run_is_a_clear_error(tmp_path):
    path = image(tmp_path / "cut.nii", (10, 10, 10, 12))
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(UserError, match="truncated"):
        RawScan(path).volume(11)


@pytest.mark.parametrize(
    ("extra", "expected"),
    [({}, 1.0), ({"DelayTime": 0.5}, 0.75), ({"SliceTiming": [0, 1.0, 0.5, 1.5]}, 0.75)],
)
def test_a_scan_stands_for_the_middle_of_its_acquisition(extra, expected):
    assert preprocess.start_time(SIDECAR | extra) == expected


def test_default_template_is_nilearns_and_is_symmetric():
    from nilearn.datasets import load_mni152_template

    ours, theirs = template_brain(Preprocess()), load_mni152_template()
    np.testing.assert_allclose(ours.values / 255, theirs.get_fdata(), atol=1e-6)
    assert np.array_equal(ours.values, ours.values[::-1])
    assert preprocess.output_space(Preprocess()) == "MNI152NLin2009aSym"
    affine, shape = preprocess.output_grid(Preprocess())
    assert shape == (99, 117, 95)
    np.testing.assert_array_equal(affine, theirs.affine @ np.diag([2, 2, 2, 1]))


def test_another_template_names_the_space_and_sets_the_grid(t1w, tmp_path):
    settings = Preprocess(template={"name": "Mine", "t1w": t1w}, voxel_mm=4)
    assert preprocess.output_space(settings) == "Mine"
    assert preprocess.output_grid(settings)[1] == (46, 46, 46)
    mask = image(tmp_path / "mask.nii", (9, 9, 9))
    settings = Preprocess(template={"name": "Mine", "t1w": t1w, "mask": mask})
    (problem,) = preprocess.problems(settings, ants_on_path=False)
    assert "not on the grid" in problem


def test_names_are_fmripreps():
    raw = Path("sub-01_ses-a_task-x_run-02_bold.nii.gz")
    files = preprocess.run_files(raw, Preprocess(), Path("out"))
    stem = "out/sub-01/ses-a/func/sub-01_ses-a_task-x_run-02"
    assert files.bold == Path(f"{stem}_space-MNI152NLin2009aSym_desc-preproc_bold.nii.gz")
    assert files.confounds == Path(f"{stem}_desc-confounds_timeseries.tsv")


def test_import_is_light_and_turns_telemetry_off():
    code = (
        "import os, sys, socialrl.preprocess;"
        "print({'nipype', 'nilearn'} & set(sys.modules), os.environ['NIPYPE_NO_ET'])"
    )
    environment = {key: value for key, value in os.environ.items() if "NO_ET" not in key}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"set() 1\n"
