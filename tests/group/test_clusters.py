import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage

from socialrl.group.clusters import Excursions, Lattice
from tests.group.studies import noise


def scattered(seed, shape=(6, 5, 4)):
    """A ragged mask whose voxels come in any order."""
    rng = np.random.default_rng(seed)
    mask = rng.random(shape) < 0.85
    voxels = rng.permutation(np.argwhere(mask))
    return mask, tuple(voxels.T), Lattice(voxels)


@given(st.integers(0, 999), st.floats(0.1, 3))
def test_clusters_of_many_maps_equal_scipys(seed, threshold):
    mask, index, lattice = scattered(seed)
    volumes = noise(4, mask.shape, seed) * mask
    stats = volumes[:, *index]
    maps, voxels = np.nonzero(np.abs(stats) > threshold)
    found = lattice.label(Excursions(maps, voxels, stats[maps, voxels]), threshold, "both")
    for number, volume in enumerate(volumes):
        expected = []
        for signed in (volume, -volume):
            labels, n = ndimage.label(signed > threshold, ndimage.generate_binary_structure(3, 2))
            members = [signed[labels == label] for label in range(1, n + 1)]
            expected += [(len(values), (values - threshold).sum()) for values in members]
        own = found.maps == number
        ours = sorted(zip(found.sizes[own], found.masses[own], strict=True))
        assert_allclose(ours, sorted(expected), atol=1e-4)


@given(st.integers(0, 999), st.sampled_from(["both", "positive", "negative"]))
def test_tfce_is_the_integral_over_every_height(seed, tail):
    mask, index, lattice = scattered(seed)
    volume = noise(1, mask.shape, seed)[0].round(1) * mask  # with ties and zeros
    expected = np.zeros(mask.shape)
    for signed in {"both": (volume, -volume), "positive": (volume,), "negative": (-volume,)}[tail]:
        below = 0.0
        for height in np.unique(signed[signed > 0]).astype(float):
            labels, _ = ndimage.label(signed >= height)
            extent = np.bincount(labels.ravel())[labels] * (labels > 0)
            expected += np.sqrt(extent) * (height**3 - below**3) / 3
            below = height
    assert_allclose(lattice.tfce(volume[index], tail), expected[index], 1e-9)


def test_tfce_is_the_limit_of_nilearns():
    from nilearn.mass_univariate._utils import calculate_tfce

    volume = 2 * noise(1, (12, 12, 12))[0].astype(float)
    step = np.abs(volume).max() / 1000
    faces = ndimage.generate_binary_structure(3, 1)
    theirs = calculate_tfce(volume[..., None], faces, dh=step).ravel() * step
    ours = Lattice(np.argwhere(np.ones(volume.shape))).tfce(volume.ravel(), "both")
    assert ours * np.sign(volume.ravel()) == pytest.approx(theirs, rel=0.01, abs=0.3)
    assert ours.max() > 100
