"""A head for raw scans: the template's brain inside a skull, under one person's known warp."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage
from scipy.spatial.transform import Rotation

from socialrl.seeds import random_stream

# The template is symmetric, so a pool of fluid in the left white matter tells the sides apart.
MARKER_MM = (-28.0, -14.0, 32.0)
MARKER_RADIUS_MM = 7.0

_WAVES = 8
_WAVELENGTH_MM = (70.0, 140.0)


@dataclass(frozen=True)
class Head:
    """Where each point of a person's head, as it lay for the T1w, belongs in the template."""

    affine: np.ndarray
    frequencies: np.ndarray
    phases: np.ndarray
    amplitudes_mm: np.ndarray

    def to_template(self, points: np.ndarray) -> np.ndarray:
        """Map points (..., 3) in RAS mm: a change of pose and size, then smooth waves."""
        points = apply_affine(self.affine, points)
        return points + np.sin(points @ self.frequencies.T + self.phases) @ self.amplitudes_mm


@dataclass(frozen=True)
class Phantom:
    """The contrast of each kind of scan, and the brain's extent, in template space."""

    t1w: np.ndarray
    bold: np.ndarray
    brain: np.ndarray
    affine: np.ndarray


def draw_head(seed: int, participant_id: str) -> Head:
    """A head up to 10 degrees and 15 mm off the template, smaller, and bent by about 3 mm."""
    random = random_stream(seed, "raw", "head", participant_id)
    pose = rigid(np.r_[random.uniform(-15, 15, 3), np.radians(random.uniform(-10, 10, 3))])
    size = np.diag([*random.uniform(1.0, 1.12, 3), 1])
    directions = random.normal(size=(_WAVES, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return Head(
        affine=size @ pose,
        frequencies=2 * np.pi * directions / random.uniform(*_WAVELENGTH_MM, (_WAVES, 1)),
        phases=random.uniform(0, 2 * np.pi, _WAVES),
        amplitudes_mm=random.normal(scale=0.9, size=(_WAVES, 3)),
    )


def rigid(parameters: np.ndarray, centre: np.ndarray | None = None) -> np.ndarray:
    """The matrix of three shifts (mm) after turns (radians) about x, y and z through `centre`."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", parameters[3:]).as_matrix()
    matrix[:3, 3] = parameters[:3] + (0 if centre is None else centre - matrix[:3, :3] @ centre)
    return matrix


def voxel_centres(affine: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))


def sample(volume: np.ndarray, affine: np.ndarray, points: np.ndarray) -> np.ndarray:
    voxels = apply_affine(np.linalg.inv(affine), points)
    return ndimage.map_coordinates(volume, np.moveaxis(voxels, -1, 0), order=1)


@cache
def phantom() -> Phantom:
    """The template at 2 mm, wrapped in fluid, bone and scalp, on a neck."""
    from nilearn import datasets

    template = datasets.load_mni152_template()
    margin = ((6, 6), (4, 8), (24, 4))

    def coarse(volume: np.ndarray) -> np.ndarray:
        smooth = ndimage.gaussian_filter(volume.astype(np.float32), 0.6, truncate=2)
        return np.pad(smooth[::2, ::2, ::2], margin)

    t1w = coarse(template.get_fdata())
    inside = coarse(template.get_fdata() > 0)
    grey = coarse(datasets.load_mni152_gm_template().get_fdata()) * inside
    white = coarse(datasets.load_mni152_wm_template().get_fdata()) * inside
    bold = 600 * white + 800 * grey + 1050 * np.clip(inside - white - grey, 0, 1)
    affine = template.affine @ np.diag([2, 2, 2, 1])
    affine[:3, 3] -= 2 * np.array(margin)[:, 0]

    points = voxel_centres(affine, t1w.shape)
    brain = inside > 0.5
    depth_mm = ndimage.distance_transform_edt(~brain, sampling=2)
    neck = (np.hypot(points[..., 0], points[..., 1] + 20) < 55) & (points[..., 2] < -30)
    soft_tissue = (depth_mm > 7) & ((depth_mm <= 14) | neck)
    t1w += (1 - inside) * np.select(
        [depth_mm <= 2, depth_mm <= 7, soft_tissue & (depth_mm <= 14), soft_tissue],
        [0.25, 0.08, 0.95, 0.5],
    )
    bold += 120 * soft_tissue
    marker = np.linalg.norm(points - MARKER_MM, axis=-1) <= MARKER_RADIUS_MM
    t1w[marker], bold[marker] = 0.3, 1050
    return Phantom(600 * t1w, bold, brain, affine)
