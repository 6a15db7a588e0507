"""Head motion: a rigid least-squares fit of each scan to a reference (Friston et al. 1995).

antsMotionCorr does this job too, but many times more slowly (see benchmarks/preprocess.py), and
with the whole run in memory.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from nipype.algorithms.confounds import is_outlier
from scipy import ndimage
from scipy.spatial.transform import Rotation

from socialrl.preprocess.scans import RawScan
from socialrl.preprocess.volumes import Volume, foreground

_OPENING_SCANS = 50
_UNSTEADY_MARGIN = 0.005
_REFERENCE_SCANS = 15
_MAX_STEPS = 30
_HEAD_RADIUS_MM = 70.0


@dataclass(frozen=True)
class Motion:
    reference: np.ndarray
    """A typical scan, on the run's grid."""
    matrices: np.ndarray
    """For each scan, where a point of the reference has moved to, in RAS mm (scan, 4, 4)."""
    parameters: np.ndarray
    """For each scan, the head's shifts (mm) and right-handed turns (radians) along and about the
    RAS axes, through the middle of the image, since the first steady-state scan."""
    n_unsteady: int


def estimate_motion(bold: Path) -> Motion:
    scans = RawScan(bold)
    n_unsteady = _count_unsteady(scans)
    centre = apply_affine(scans.affine, (np.array(scans.shape) - 1) / 2)
    last = min(n_unsteady + _REFERENCE_SCANS, len(scans))
    reference = _typical([scans.volume(i) for i in range(n_unsteady, last)])

    aligner = Aligner(reference)
    matrices = np.array([aligner.align(scans.volume(i)) for i in range(len(scans))])
    since_first = matrices @ np.linalg.inv(matrices[n_unsteady])
    shifts = since_first[:, :3] @ np.r_[centre, 1] - centre
    turns = Rotation.from_matrix(since_first[:, :3, :3]).as_euler("xyz")
    return Motion(reference.values, matrices, np.c_[shifts, turns], n_unsteady)


class Aligner:
    """Finds the rigid matrix from a reference to each scan: roughly first, then finely."""

    def __init__(self, reference: Volume) -> None:
        head = foreground(reference).grown(6)
        self._levels = [
            _Level(reference, head, fwhm_mm=14, spacing_mm=10, order=1, tolerance_mm=0.1),
            _Level(reference, head, fwhm_mm=5, spacing_mm=5, order=3, tolerance_mm=0.01),
        ]

    def align(self, scan: Volume) -> np.ndarray:
        matrix = np.eye(4)
        for level in self._levels:
            matrix = level.refine(scan, matrix)
        return matrix


class _Level:
    """Gauss-Newton steps in inverse-compositional form (Baker & Matthews 2004).

    The derivatives are the reference's, so they are worked out once for the whole run.
    """

    def __init__(
        self,
        reference: Volume,
        head: Volume,
        fwhm_mm: float,
        spacing_mm: float,
        order: int,
        tolerance_mm: float,
    ) -> None:
        self.fwhm_mm, self.order, self.tolerance_mm = fwhm_mm, order, tolerance_mm
        stride = np.maximum(1, np.round(spacing_mm / reference.voxel_mm)).astype(int)
        sparse = tuple(slice(step // 2, None, step) for step in stride)
        self.points = reference.points()[sparse][head.values[sparse]]
        self.centre = self.points.mean(axis=0)

        smooth = reference.smoothed(fwhm_mm)
        self.values = smooth.at(self.points, order=0).astype(float)
        nudges = np.eye(3)[:, None] * 0.5
        slopes = (smooth.at(self.points + nudges, 3) - smooth.at(self.points - nudges, 3)).T
        # The last two columns take up a change in the scan's overall gain and offset.
        self.derivatives = np.c_[
            slopes, np.cross(self.points - self.centre, slopes), self.values, np.ones(len(slopes))
        ]
        self.inside = self._weights(reference, np.eye(4))[1]

    def refine(self, scan: Volume, matrix: np.ndarray) -> np.ndarray:
        spline = scan.smoothed(self.fwhm_mm).values
        if self.order > 1:
            spline = ndimage.spline_filter(spline, self.order, np.float32)
        for _ in range(_MAX_STEPS):
            voxels, weights = self._weights(scan, matrix)
            seen = ndimage.map_coordinates(
                spline, voxels.T, order=self.order, mode="mirror", prefilter=False
            )
            weighted = self.derivatives.T * (weights * self.inside)
            fit = np.linalg.lstsq(weighted @ self.derivatives, weighted @ seen)[0]
            if fit[6] < 0.1:  # a blank or ruined scan: there is nothing to align
                break
            shift, turn = fit[:3] / fit[6], fit[3:6] / fit[6]
            rotation = Rotation.from_rotvec(turn).as_matrix()
            step = from_matvec(rotation, shift + self.centre - rotation @ self.centre)
            matrix = matrix @ np.linalg.inv(step)
            if np.linalg.norm(np.r_[shift, turn * _HEAD_RADIUS_MM]) < self.tolerance_mm:
                break
        return matrix

    def _weights(self, scan: Volume, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points' voxel coordinates, and weights that fade out where smoothing meets the edge
        of the slab, which stays put when the head moves."""
        voxels = apply_affine(np.linalg.inv(scan.affine) @ matrix, self.points)
        from_edge = np.minimum(voxels, np.array(scan.values.shape) - 1 - voxels) * scan.voxel_mm
        return voxels, np.clip(from_edge.min(axis=1) / self.fwhm_mm, 0, 1)


def _count_unsteady(scans: RawScan) -> int:
    """The opening scans whose mean is an outlier by nipype's rule, and by a margin that matters.

    Without the margin, ordinary drift makes outliers of the first scans of a very quiet run.
    """
    opening = range(min(_OPENING_SCANS, len(scans)))
    means = np.array([scans.volume(i).values.mean() for i in opening])
    ordinary = np.abs(means - np.median(means)) <= _UNSTEADY_MARGIN * np.median(means)
    return 0 if ordinary[0] else min(is_outlier(means), int(ordinary.argmax()))


def _typical(scans: list[Volume]) -> Volume:
    """The median of these scans, once aligned to the most ordinary of them."""
    median = np.median([scan.values for scan in scans], axis=0)
    target = min(scans, key=lambda scan: np.abs(scan.values - median).sum())
    aligner, points = Aligner(target), target.points()
    aligned = []
    for scan in scans:
        voxels = apply_affine(np.linalg.inv(scan.affine) @ aligner.align(scan), points)
        aligned.append(
            ndimage.map_coordinates(scan.values, np.moveaxis(voxels, -1, 0), mode="nearest")
        )
    return target.with_values(np.median(aligned, axis=0))
