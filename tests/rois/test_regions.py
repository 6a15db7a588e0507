import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pydantic import ValidationError

from socialrl import rois
from socialrl.config.rois import Roi
from socialrl.errors import UserError
from socialrl.group.atlases import atlas_file
from socialrl.rois import partial_volumes

MNI = "MNI152NLin2009cAsym"
STRIATUM = ["Nucleus_Accumbens", "Caudate", "Putamen"]
AREAS = ["10r", "10v", "9_Middle", "a24", "dorsal_32", "p32", "s32", "10d"]
NIGRA = ["Substantia_nigra_pars_compacta", "Substantia_nigra_pars_reticulata"]
NAMES = {
    "striatum": STRIATUM,
    "ventral_striatum": STRIATUM[:1],
    "dorsal_striatum": STRIATUM[1:],
    "mpfc": [f"Area_{area}" for area in AREAS],
    "midbrain": [*NIGRA, "Ventral_tegmenta_area"],
    "septum": ["Septal_nucleus"],
    "basal_forebrain": ["Septal_nucleus", "Nuclei_basal"],
}


def grid(mm):
    """Flipped in x, as many templates are."""
    affine = nib.affines.from_matvec(np.diag([-mm, mm, mm]), [90, -126, -72])
    return affine, tuple(int(length / mm) for length in (180, 216, 180))


def weights(mm, **roi):
    return rois.weights({"roi": Roi(**roi)}, *grid(mm), MNI)["roi"]


def centre(values, affine):
    return nib.affines.apply_affine(affine, np.average(np.argwhere(values), 0, values[values > 0]))


@pytest.mark.parametrize("region", NAMES)
def test_presets_have_the_named_labels_on_the_named_side(region):
    names = dict(line.split()[:2] for line in atlas_file("HCPEx.txt").read_text().splitlines())
    left, right = (rois.PRESETS[f"{region}_{side}"] for side in ("left", "right"))
    assert sorted(rois.PRESETS[region]) == sorted(left + right)
    for labels, side, sign in ((left, "left", -1), (right, "right", 1)):
        assert [names[str(k)] for k in labels] == [f"{n}_{side[0].upper()}" for n in NAMES[region]]
        assert sign * centre(weights(2, preset=f"{region}_{side}"), grid(2)[0])[0] > 1


@pytest.mark.parametrize("mm", [2, 3.3, 4, 6])
def test_a_small_nucleus_keeps_its_volume_and_place_on_any_grid(mm):
    atlas = nib.load(atlas_file("HCPEx.nii"))
    inside = np.isin(np.asarray(atlas.dataobj), rois.PRESETS["septum"])
    values = weights(mm, preset="septum")
    assert values.sum() * mm**3 == pytest.approx(inside.sum(), rel=1e-5)
    assert_allclose(centre(values, grid(mm)[0]), centre(inside, atlas.affine), atol=mm / 5)


def test_presets_agree_with_an_independent_atlas(real):
    path = real / "atlases/CIT168-labels" / MNI / "CIT168_subcortex/CIT168_subcortex.nii.gz"
    other = nib.load(path)
    presets = {name: Roi(preset=name) for name in ("striatum", "midbrain")}
    for values in rois.weights(presets, other.affine, other.shape, MNI).values():
        assert np.average(other.get_fdata() > 0, weights=values) > 0.7


@given(st.permutations(range(3)), st.tuples(*[st.sampled_from([1, -1])] * 3))
def test_coarse_voxels_are_means_of_fine_ones_in_any_orientation(axes, signs):
    values = np.random.default_rng(0).random((4, 6, 8))
    image = nib.Nifti1Image(values, np.eye(4)).as_reoriented(np.column_stack([axes, signs]))
    coarse = nib.affines.from_matvec(2 * np.eye(3), [0.5] * 3)
    ours = partial_volumes.of_image(image.get_fdata(), image.affine, coarse, (2, 3, 4))
    assert_allclose(ours, values.reshape(2, 2, 3, 2, 4, 2).mean(axis=(1, 3, 5)))


def test_oblique_grids_keep_volume_and_place():
    rotation = nib.eulerangles.euler2mat(0.3, 0.2, 0.1)
    affine = nib.affines.from_matvec(4 * rotation, rotation @ [-30, -30, -30])
    values = partial_volumes.of_image(np.ones((9, 11, 13)), np.eye(4), affine, (16, 16, 16))
    assert values.sum() * 4**3 == pytest.approx(9 * 11 * 13, rel=0.01)
    assert_allclose(centre(values, affine), [4, 5, 6], atol=0.1)


@pytest.mark.parametrize(("mm", "radius"), [(2, 8), (6, 8), (6, 3)])
def test_spheres(mm, radius):
    values = weights(mm, sphere=(52, -50, 30), radius=radius)
    assert values.sum() * mm**3 == pytest.approx(4 / 3 * np.pi * radius**3, rel=0.01)
    assert_allclose(centre(values, grid(mm)[0]), [52, -50, 30], atol=mm / 10)


def saved(tmp_path, *values):
    volume = np.zeros((len(values), 2, 2), np.float32)
    volume[:, 0, 0] = values
    nib.save(nib.Nifti1Image(volume, grid(6)[0]), tmp_path / "roi.nii.gz")
    return tmp_path / "roi.nii.gz"


@pytest.mark.parametrize(
    ("values", "kind", "options", "expected"),
    [
        ((255, 0, 255), "mask", {}, (1, 0, 1)),
        ((0.25, np.nan, 1), "mask", {}, (0.25, 0, 1)),
        ((10, 50, 90), "mask", {"threshold": 25}, (0, 1, 1)),
        ((3, 7, 9), "atlas", {"labels": [3, 9]}, (1, 0, 1)),
    ],
)
def test_own_masks_and_atlases(tmp_path, values, kind, options, expected):
    found = weights(6, **{kind: saved(tmp_path, *values)}, **options)
    assert_allclose(found[:3, 0, 0], expected)
    assert found.sum() == pytest.approx(sum(expected))


def test_problems_name_the_roi_and_the_remedy(tmp_path):
    path = saved(tmp_path, 3, 7)
    for roi, message in [
        (Roi(preset="striatium"), "Did you mean 'striatum'"),
        (Roi(mask=path), "neither binary nor probabilities"),
        (Roi(mask=path, threshold=9), "is empty"),
        (Roi(atlas=path, labels=4), "no voxel with label 4"),
        (Roi(mask=tmp_path / "absent.nii"), "no such image"),
    ]:
        (problem,) = rois.problems({"mine": roi}, MNI)
        assert message in problem


@pytest.mark.parametrize("space", ["T1w", "MNIPediatricAsym", "MNIInfant", "fsaverage"])
def test_presets_are_refused_outside_adult_mni_space(space):
    with pytest.raises(UserError, match="MNI space"):
        rois.weights({"septum": Roi(preset="septum")}, *grid(4), space)
    assert rois.problems({"ball": Roi(sphere=(0, 0, 0))}, space) == []
    assert rois.problems({"septum": Roi(preset="septum")}, "MNI152NLin6Asym") == []


@pytest.mark.parametrize(
    "roi", [{}, {"preset": "mpfc", "mask": "a"}, {"atlas": "a"}, {"preset": "mpfc", "radius": 3}]
)
def test_a_region_is_of_one_kind(roi):
    with pytest.raises(ValidationError):
        Roi(**roi)
