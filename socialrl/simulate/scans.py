"""BOLD series in template space, with planted responses and the usual nuisances.

The response function is in closed form and shares no code with the analysis, so recovering a
planted effect tests the analysis' convolution and clock as well.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import gamma, gammainc

from socialrl import rois
from socialrl.config.rois import DEFAULT_ROIS, Roi
from socialrl.simulate.physiology import Body

SPACE = "MNI152NLin2009cAsym"
NOISE_PERCENT = 0.8
AUTOCORRELATION = 0.3
MOTION_COLUMNS = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]


@dataclass(frozen=True)
class Brain:
    affine: np.ndarray
    mask: np.ndarray
    baseline: np.ndarray
    regions: dict[str, np.ndarray]
    """Each region's share of the voxels in the mask, scaled to a peak of 1."""


@cache
def template_brain(voxel_mm: float) -> Brain:
    from nilearn import datasets, image

    # The bounding box of fMRIPrep's output, which is 97 x 115 x 97 voxels at 2 mm.
    shape = tuple(int(extent // voxel_mm) + 1 for extent in (192, 228, 192))
    affine = np.diag([voxel_mm, voxel_mm, voxel_mm, 1.0])
    affine[:3, 3] = -96, -132, -78
    t1w, mask = (
        image.resample_img(source, affine, shape, "nearest").get_fdata()
        for source in (datasets.load_mni152_template(), datasets.load_mni152_brain_mask())
    )
    mask = mask > 0.5
    named = DEFAULT_ROIS | {"basal_forebrain": Roi(preset="basal_forebrain")}
    weights = rois.weights(named, affine, shape, SPACE)
    # Coarse voxels join the accumbens to its small neighbours, which are not to share its effect.
    weights["striatum"] *= weights["basal_forebrain"] == 0
    regions = {name: share[mask] / share.max() for name, share in weights.items()}
    # T2*-weighted contrast is roughly the T1-weighted one reversed.
    return Brain(affine, mask, 1400 - 700 * t1w[mask] / t1w.max(), regions)


def response(
    times: np.ndarray, onsets: np.ndarray, heights: np.ndarray | float, duration_s: float = 0
) -> np.ndarray:
    """The sum of canonical responses of unit area (Friston et al. 1998) at `times`."""
    lag = np.maximum(times[:, None] - np.asarray(onsets), 0)

    def wave(shape: int) -> np.ndarray:
        if duration_s:
            return gammainc(shape, lag) - gammainc(shape, np.maximum(lag - duration_s, 0))
        return lag ** (shape - 1) * np.exp(-lag) / gamma(shape)

    return ((wave(6) - wave(16) / 6) * 1.2 * heights).sum(axis=1)


def simulate_confounds(n_scans: int, rng: np.random.Generator) -> pd.DataFrame:
    """Head motion as a random walk, in fMRIPrep's columns (mm and radians)."""
    steps = rng.normal(0, rng.uniform(0.012, 0.03), (n_scans, 6))
    steps[0] = 0
    # Rotations are drawn as arcs on a 50 mm sphere, the convention of framewise displacement.
    table = pd.DataFrame(steps.cumsum(axis=0) / [1, 1, 1, 50, 50, 50], columns=MOTION_COLUMNS)
    table["framewise_displacement"] = np.r_[np.nan, np.abs(steps[1:]).sum(axis=1)]
    return table


def autoregressive_noise(
    shape: tuple[int, int], autocorrelation: float, rng: np.random.Generator
) -> np.ndarray:
    """Scans x series of stationary first-order noise, with an SD of 1."""
    noise = rng.standard_normal(shape, np.float32)
    noise[1:] *= (1 - autocorrelation**2) ** 0.5
    for scan in range(1, len(noise)):
        noise[scan] += autocorrelation * noise[scan - 1]
    return noise


def simulate_series(
    brain: Brain,
    planted: list[tuple[np.ndarray, np.ndarray]],
    confounds: pd.DataFrame,
    body: Body | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """A 4D series. `planted` pairs a time course with its size in each voxel, in percent."""
    n_scans, n_voxels = len(confounds), len(brain.baseline)

    def scattered(percent: float) -> np.ndarray:
        return rng.normal(0, percent, n_voxels)

    drift = np.linspace(-1, 1, n_scans)
    motion = confounds[MOTION_COLUMNS].to_numpy() * [1, 1, 1, 50, 50, 50]
    sources = [*planted, (drift, 0.5 + scattered(0.5)), (drift**2, scattered(0.4))]
    sources += [(course, scattered(0.8)) for course in motion.T]
    if body:
        pulsation = 0.1 + brain.regions["midbrain"]
        sources += [
            (np.cos(body.cardiac_phase), pulsation),
            (np.sin(2 * body.cardiac_phase), pulsation / 2),
            (body.breathing, 0.15 + scattered(0.1)),
        ]
    courses, sizes = (np.array(part, np.float32) for part in zip(*sources, strict=True))

    percent = autoregressive_noise((n_scans, n_voxels), AUTOCORRELATION, rng)
    percent *= NOISE_PERCENT
    percent += courses.T @ sizes
    # NIfTI's order, so that writing the file does not have to transpose it.
    series = np.zeros((*brain.mask.shape, n_scans), np.int16, order="F")
    for scan in range(n_scans):
        series[..., scan][brain.mask] = np.rint(brain.baseline * (1 + percent[scan] / 100))
    return series
