"""The smoothness of the residuals (Kiebel et al. 1999), assumed the same everywhere."""

import numpy as np

from socialrl.group.clusters import Lattice
from socialrl.group.design import Design
from socialrl.group.fitting import CHUNK_VALUES, Fit
from socialrl.group.random_fields import ROUGHNESS
from socialrl.threads import in_threads

_CUBE = np.argwhere(np.ones((2, 2, 2)))
_SELF_AND_NEXT = [0, 4, 2, 1]  # the cube's first corner, and one step along each axis


def fwhm_in_voxels(
    design: Design,
    data: np.ndarray,
    fit: Fit,
    columns: np.ndarray,
    voxels: np.ndarray,
    threads: int,
) -> np.ndarray:
    """Along each array axis. NaN if the tested columns hold no cube of 2 x 2 x 2 voxels."""
    corners = Lattice(voxels[columns]).neighbours(np.arange(len(columns)), _CUBE)
    corners = columns[corners[(corners >= 0).all(axis=1)][:, _SELF_AND_NEXT]]
    if not len(corners) or design.df < 3:
        return np.full(3, np.nan)

    def roughness_at(chunk: np.ndarray) -> np.ndarray:
        """Per voxel, the covariance of the residuals' steps along the three axes."""
        needed, place = np.unique(chunk, return_inverse=True)
        residuals = data.take(needed, axis=1) - np.dot(design.matrix, fit.coefficients[:, needed])
        # Each residual gets a mean square of 1, however many people its voxel has.
        residuals *= np.sqrt(fit.n[needed]) / fit.residual_length[needed]
        residuals = residuals.T.astype(np.float32, order="C")[place.reshape(chunk.shape)]
        steps = residuals[:, 1:] - residuals[:, :1]
        missing = np.isnan(steps).any(axis=1, keepdims=True)
        steps = np.where(missing, 0, steps)
        people = (len(data) - missing.sum(axis=2, keepdims=True)).clip(min=1)
        return np.einsum("vai,vbi->vab", steps, steps) / people / ROUGHNESS

    pieces = np.array_split(corners, 1 + len(corners) * len(data) // CHUNK_VALUES)
    roughness = np.concatenate(list(in_threads(roughness_at, pieces, threads)))
    # The determinant gives the resels per voxel; the diagonal shares them out among the axes.
    resels_per_voxel = np.sqrt(np.linalg.det(roughness).clip(min=0)).mean()
    per_axis = np.sqrt(np.diagonal(roughness, axis1=1, axis2=2)).mean(axis=0)
    if resels_per_voxel == 0:
        return np.full(3, np.nan)
    return np.cbrt(per_axis.prod() / resels_per_voxel) / per_axis
