"""Single steps, against closed forms and against ANTs' own tools."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scipy import ndimage

from socialrl.config.preprocess import Preprocess
from socialrl.errors import UserError
from socialrl.preprocess import RawRun
from socialrl.preprocess import ants as ants_io
from socialrl.preprocess.anatomy import Normalisation
from socialrl.preprocess.engine import Pipeline
from socialrl.preprocess.motion import Aligner
from socialrl.preprocess.volumes import Volume, grid_points
from socialrl.preprocess.workflow import _fingerprint
from socialrl.simulate.raw_head import phantom, rigid

pytestmark = pytest.mark.slow


def test_composed_transforms_match_ants_apply_transforms(ants, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    moving = Volume(ndimage.gaussian_filter(random.random((40, 40, 40)), 1), np.diag([2, 2, 2, 1]))
    fixed = Volume(
        np.zeros((12, 13, 14)), rigid(np.r_[20, 22, 18, 0, 0, 0]) @ np.diag([3, 3, 3, 1])
    )
    warp = nib.Nifti1Image(random.normal(size=(12, 13, 14, 1, 3)), fixed.affine)
    warp.header.set_intent("vector")
    warp.to_filename("warp.nii")
    matrix = rigid(np.r_[1, -2, 3, 0.1, -0.05, 0.08], np.full(3, 40.0))
    affine = ants_io.write_affine(matrix, "affine.mat", centre=np.array([5.0, 6.0, 7.0]))
    ants_io.call(
        *("antsApplyTransforms", "-d", 3, "-i", moving.save("moving.nii"), "-o", "theirs.nii"),
        *("-r", fixed.save("fixed.nii"), "-t", "warp.nii", "-t", affine),
    )
    ours = moving.at(Normalisation(Path("warp.nii"), affine).to_t1w(fixed.points()))
    np.testing.assert_allclose(ours, Volume.load("theirs.nii").values, atol=1e-5)
    np.testing.assert_allclose(ants_io.read_affine(affine), matrix, atol=1e-12)


@pytest.mark.parametrize("n_slices", [40, 16])
def test_a_large_jump_is_found_even_in_a_thin_slab(n_slices):
    head = Volume(phantom().bold, phantom().affine).as_seen_at(4)
    affine = rigid(np.r_[-90, -120, 8 - 2 * n_slices, 0, 0, 0]) @ np.diag([4, 4, 4, 1])
    points = grid_points(affine, (46, 54, n_slices))
    truth = rigid(np.r_[6, -8, 5, np.radians([5, -3, 4])])
    moved = 1.2 * head.at(nib.affines.apply_affine(np.linalg.inv(truth), points))
    found = Aligner(Volume(head.at(points), affine)).align(Volume(moved, affine))
    np.testing.assert_allclose(found[:3, 3], truth[:3, 3], atol=0.2)
    np.testing.assert_allclose(found[:3, :3], truth[:3, :3], atol=np.radians(0.2))


def test_other_inputs_never_share_a_cache(ants, tmp_path):
    t1w, bold = tmp_path / "t1w", tmp_path / "bold"
    t1w.write_text("a")
    bold.write_text("a")

    def key(sidecar=None, seed=0, **settings):
        return _fingerprint(t1w, [RawRun(bold, sidecar or {})], Preprocess(**settings), seed)

    keys = [key(), key(seed=1), key(voxel_mm=3), key({"PhaseEncodingDirection": "j"})]
    assert key() == keys[0]
    for path in (t1w, bold):
        path.write_text("b")
        keys.append(key())
    assert len(set(keys)) == len(keys)


def refuse():
    raise UserError("first", "second")


@pytest.mark.parametrize("threads", [1, 2])
def test_a_steps_problems_reach_the_user(tmp_path, threads):
    steps = Pipeline(tmp_path / "cache")
    steps.add(refuse)
    with pytest.raises(UserError) as raised:
        steps.run(threads)
    assert raised.value.problems == ("first", "second")
