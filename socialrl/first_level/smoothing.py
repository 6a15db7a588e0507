"""Gaussian smoothing as nilearn does it, but only as far as the mask needs."""

import numpy as np
from nibabel.affines import voxel_sizes
from scipy import ndimage

from socialrl.first_level import kernels

SIGMAS_PER_FWHM = 1 / np.sqrt(8 * np.log(2))
TRUNCATE_SIGMAS = 4


def _gaussian(sigma: float, radius: int) -> np.ndarray:
    weights = np.exp(-((np.arange(-radius, radius + 1) / (sigma or 1)) ** 2) / 2)
    return (weights / weights.sum()).astype(np.float32)


class Smoother:
    """Smooths volumes indexed [z, y, x], and keeps the voxels of a mask indexed alike."""

    def __init__(self, mask: np.ndarray, affine: np.ndarray, fwhm_mm: float) -> None:
        self.mask = mask
        self.sigmas = fwhm_mm * SIGMAS_PER_FWHM / voxel_sizes(affine)[::-1]
        radii = (TRUNCATE_SIGMAS * self.sigmas + 0.5).astype(int)
        self.taps = tuple(map(_gaussian, self.sigmas, radii))
        # Beyond its faces, a volume continues as its mirror image.
        self.mirrors = tuple(
            np.pad(np.arange(size), radius, mode="symmetric")
            for size, radius in zip(mask.shape, radii, strict=True)
        )
        z, y, x = np.nonzero(mask)
        depth, _, width = mask.shape
        self.edge_columns = np.unique(x[(x < radii[2]) | (x >= width - radii[2])])
        self.places = (y * width + x).astype(np.uint32)
        self.slice_starts = np.searchsorted(z, np.arange(depth + 1))

    def difference(
        self, volume: np.ndarray, reference: np.ndarray, slope: float, out: np.ndarray
    ) -> None:
        """Write the smoothed (volume - reference) x slope to `out`."""
        arguments = self.mirrors, self.taps, self.edge_columns, self.places, self.slice_starts
        kernels.smooth(volume, reference, slope, *arguments, out)

    def baseline(self, values: np.ndarray) -> np.ndarray:
        """One volume smoothed in float64, with 0 for what is not finite."""
        finite = np.where(np.isfinite(values), values, 0)
        return ndimage.gaussian_filter(finite, self.sigmas, truncate=TRUNCATE_SIGMAS)[self.mask]
