"""One person's raw T1w and BOLD, as a scanner would store them, with the truth behind them.

The two scans have different, oblique grids and voxel orders (PSL and LAS), so any step that
ignores an affine goes visibly wrong.
"""

from dataclasses import dataclass
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage

from socialrl.seeds import random_stream
from socialrl.simulate.raw_head import Head, draw_head, phantom, rigid, sample, voxel_centres

_BRAIN_CENTRE_MM = np.array([0.0, -18.0, 8.0])
_SINUS_MM = np.array([0.0, 45.0, -12.0])  # the field is least even above the nasal sinuses
_SINUS_REACH_MM = 25.0


@dataclass(frozen=True)
class RawT1w:
    image: nib.Nifti1Image
    head: Head
    """The true warp."""
    brain: np.ndarray
    """The true brain mask, on the image's grid."""
    bias: np.ndarray
    """The true bias field, on the image's grid."""


@dataclass(frozen=True)
class RawBold:
    image: nib.Nifti1Image
    sidecar: dict[str, Any]
    motion: np.ndarray
    """A row per scan: the head's shifts (mm) and turns (radians) along and about the scanner's
    RAS axes, through the middle of the image, since the first steady-state scan."""
    template_mm: np.ndarray
    """Where in the template each voxel of the first steady-state scan came from (x, y, z, 3)."""


def raw_t1w(seed: int, participant_id: str, voxel_mm: float = 2.0) -> RawT1w:
    """A sagittal scan of the whole head and neck."""
    random = random_stream(seed, "raw", "t1w", participant_id)
    head, tissue = draw_head(seed, participant_id), phantom()
    sagittal = np.array([[0, 0, -1], [-1, 0, 0], [0, 1, 0]])
    centre = _in_head(head, _BRAIN_CENTRE_MM) - [0, 0, 15]
    affine, shape = _slab(centre, sagittal, (240, 228, 192), voxel_mm, tilt_degrees=4)
    points = voxel_centres(affine, shape)
    in_template = head.to_template(points)
    bias = _bias_field(points - centre, random)
    signal = sample(_blurred(tissue.t1w, voxel_mm), tissue.affine, in_template) * bias
    image = _scanner_image(_with_noise(signal, 10, random), affine)
    brain = sample(tissue.brain.astype(np.float32), tissue.affine, in_template) > 0.5
    return RawT1w(image, head, brain, bias)


def raw_bold(
    seed: int,
    participant_id: str,
    run: str,
    series: np.ndarray | None = None,
    series_affine: np.ndarray | None = None,
    *,
    tr: float = 2.0,
    n_scans: int = 30,
    voxel_mm: float = 4.0,
    distortion_mm: float = 0.0,
    n_unsteady: int = 0,
    noise_sd: float = 4.0,
) -> RawBold:
    """An axial EPI run of a moving head, whose grey matter has an intensity of about 800.

    `series` (x, y, z, scan), in template space, sets the number of scans and each place's signal
    as a fraction of its mean over time. All slices of a scan are sampled at once; the sidecar has
    no `SliceTiming`, so that moment counts as the middle of the TR. `distortion_mm` is the largest
    shift along the phase-encoding axis, which the sidecar names only if there is one. The first
    `n_unsteady` scans are too bright.
    """
    random = random_stream(seed, "raw", "bold", participant_id, run)
    head, tissue = draw_head(seed, participant_id), phantom()
    if series is not None:
        n_scans, baseline = series.shape[3], series.mean(axis=3)
    # The person has moved since the T1w.
    to_t1w = rigid(np.r_[random.uniform(-4, 4, 3), np.radians(random.uniform(-3, 3, 3))])
    centre = _in_head(head, _BRAIN_CENTRE_MM)
    affine, shape = _slab(centre, np.diag([-1, 1, 1]), (176, 208, 168), voxel_mm, tilt_degrees=12)
    points = voxel_centres(affine, shape)
    phase_axis = affine[:3, 1] / voxel_mm
    sinus = apply_affine(np.linalg.inv(to_t1w), _in_head(head, _SINUS_MM))

    def source(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each voxel's place in the template, and how much signal piles up in it."""
        still = apply_affine(np.linalg.inv(rigid(position, centre)), points)
        nearness = np.exp(-np.sum((still - sinus) ** 2, axis=-1) / (2 * _SINUS_REACH_MM**2))
        shift = distortion_mm * nearness
        undistorted = apply_affine(to_t1w, still - shift[..., None] * phase_axis)
        return head.to_template(undistorted), 1 - np.gradient(shift, voxel_mm, axis=1)

    motion = _motion(n_scans, n_unsteady, random)
    contrast, bias = _blurred(tissue.bold, voxel_mm), _bias_field(points - centre, random)
    scans = np.empty((*shape, n_scans), np.int16, order="F")
    for scan, position in enumerate(motion):
        in_template, pile_up = source(position)
        signal = sample(contrast, tissue.affine, in_template) * pile_up * bias
        if series is not None and series_affine is not None:
            change = (series[..., scan] - baseline) / np.where(baseline > 0, baseline, np.inf)
            signal *= 1 + sample(change, series_affine, in_template)
        if scan < n_unsteady:
            signal *= 1 + 0.3 / 2**scan
        scans[..., scan] = _with_noise(signal, noise_sd, random)

    image = _scanner_image(scans, affine)
    image.header.set_zooms((voxel_mm, voxel_mm, voxel_mm, tr))
    sidecar = {"RepetitionTime": tr} | ({"PhaseEncodingDirection": "j-"} if distortion_mm else {})
    return RawBold(image, sidecar, motion, source(np.zeros(6))[0])


def _motion(n_scans: int, first_steady: int, random: np.random.Generator) -> np.ndarray:
    """A drift, jitter and one jerk, each of the order of 1 mm and 1 degree or less."""
    progress = np.linspace(0, 1, n_scans)[:, None]
    drift = progress * random.uniform(0.5, 1.2, 6) * random.choice([-1, 1], 6)
    jerk = (progress > random.uniform(0.3, 0.7)) * random.uniform(-0.6, 0.6, 6)
    motion = drift + jerk + random.normal(scale=0.02, size=(n_scans, 6))
    motion[:, 3:] = np.radians(motion[:, 3:])
    return motion - motion[first_steady]


def _in_head(head: Head, template_mm: np.ndarray) -> np.ndarray:
    """Roughly where a point of the template lies in the scanner."""
    return apply_affine(np.linalg.inv(head.affine), template_mm)


def _slab(
    centre: np.ndarray,
    axes: np.ndarray,
    extent_mm: tuple[int, int, int],
    voxel_mm: float,
    tilt_degrees: float,
) -> tuple[np.ndarray, tuple[int, ...]]:
    shape = np.ceil(np.divide(extent_mm, voxel_mm)).astype(int)
    steps = rigid(np.radians([0, 0, 0, tilt_degrees, 0, 0]))[:3, :3] @ axes * voxel_mm
    return from_matvec(steps, centre - steps @ (shape - 1) / 2), tuple(shape)


def _blurred(volume: np.ndarray, voxel_mm: float) -> np.ndarray:
    """The phantom as voxels of this size see it: a full width at half maximum of one voxel."""
    return ndimage.gaussian_filter(volume, np.sqrt(max(voxel_mm**2 - 2**2, 0)) / 2.355 / 2)


def _bias_field(offsets_mm: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A coil's sensitivity: a slope of about 20% either way across the head, on a bowl."""
    slope = random.normal(size=3)
    along = offsets_mm @ slope / np.linalg.norm(slope)
    return np.exp(0.2 * along / 80 - 0.1 * np.sum(offsets_mm**2, axis=-1) / 80**2)


def _with_noise(signal: np.ndarray, sd: float, random: np.random.Generator) -> np.ndarray:
    return np.abs(signal + random.normal(scale=sd, size=signal.shape)).round().astype(np.int16)


def _scanner_image(values: np.ndarray, affine: np.ndarray) -> nib.Nifti1Image:
    image = nib.Nifti1Image(values, affine)
    image.set_qform(affine, "scanner")
    image.set_sform(affine, "scanner")
    image.header.set_xyzt_units("mm", "sec")
    return image
