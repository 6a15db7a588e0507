"""The smoothness of the residuals (Kiebel et al. 1999), assumed the same everywhere."""

import numpy as np

from socialrl.group.clusters import Lattice
from socialrl.group.design import Design
from socialrl.group.fitting import CHUNK_VALUES, Fit
from socialrl.group.random_fields import ROUGHNESS

_CUBE = np.argwhere(np.ones((2, 2, 2)))
_SELF_AND_NEXT = [0, 4, 2, 1]  # the cube's first corner, and one step along each axis


def fwhm_in_voxels(
    design: Design, data: np.ndarray, fit: Fit, columns: np.ndarray, voxels: np.ndarray
) -> np.ndarray:
    """Along each array axis. NaN if the tested columns hold no cube of 2 x 2 x 2 voxels."""
    corners = Lattice(voxels[columns]).neighbours(np.arange(len(columns)), _CUBE)
    corners = columns[corners[(corners >= 0).all(axis=1)][:, _SELF_AND_NEXT]]
    if not len(corners):
        return np.full(3, np.nan)
    volumes, lengths = [], []
    for chunk in np.array_split(corners, 1 + corners.size * len(data) // (4 * CHUNK_VALUES)):
        needed, place = np.unique(chunk, return_inverse=True)
        residuals = data[:, needed] - design.matrix @ fit.coefficients[:, needed]
        # Each residual gets a mean square of 1, however many people its voxel has.
        residuals *= np.sqrt(fit.n[needed]) / fit.residual_length[needed]
        residuals = residuals.T.astype(np.float32, order="C")[place.reshape(chunk.shape)]
        steps = residuals[:, 1:] - residuals[:, :1]
        missing = np.isnan(steps).any(axis=1, keepdims=True)
        steps = np.where(missing, 0, steps)
        people = (len(data) - missing.sum(axis=2, keepdims=True)).clip(min=1)
        roughness = np.einsum("vai,vbi->vab", steps, steps) / people / ROUGHNESS
        volumes.append(np.sqrt(np.linalg.det(roughness).clip(min=0)))
        lengths.append(np.sqrt(np.diagonal(roughness, axis1=1, axis2=2)))

    # The determinant gives the resels per voxel; the diagonal shares them out among the axes.
    resels_per_voxel, per_axis = np.concatenate(volumes).mean(), np.concatenate(lengths).mean(0)
    if design.df < 3 or resels_per_voxel == 0:
        return np.full(3, np.nan)
    return np.cbrt(per_axis.prod() / resels_per_voxel) / per_axis
