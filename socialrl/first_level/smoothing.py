"""Gaussian smoothing as nilearn does it, but only as far as the mask needs."""

import numpy as np
from nibabel.affines import voxel_sizes
from scipy import ndimage

from socialrl.first_level import kernels

SIGMAS_PER_FWHM = 1 / np.sqrt(8 * np.log(2))
TRUNCATE_SIGMAS = 4


class Smoother:
    """Smooths volumes indexed [z, y, x], and keeps the voxels of a mask indexed alike."""

    def __init__(self, mask: np.ndarray, affine: np.ndarray, fwhm_mm: float) -> None:
        self.mask = mask
        self.sigmas = fwhm_mm * SIGMAS_PER_FWHM / voxel_sizes(affine)[::-1]
        taps, axes, inside = [], [], []
        for sigma, size, used in zip(self.sigmas, mask.shape, np.nonzero(mask), strict=True):
            radius = int(TRUNCATE_SIGMAS * sigma + 0.5)
            weights = np.exp(-((np.arange(-radius, radius + 1) / (sigma or 1)) ** 2) / 2)
            taps.append((weights / weights.sum()).astype(np.float32))
            # The box that can reach the mask, mirrored at its faces.
            box = np.arange(max(used.min() - radius, 0), min(used.max() + radius + 1, size))
            axes.append(np.pad(box, radius, mode="symmetric"))
            inside.append(used - box[0])
        self.taps, self.axes = tuple(taps), tuple(axes)
        z, y, x = inside
        self.places = (y * len(axes[2]) + x).astype(np.uint32)
        self.slice_starts = np.searchsorted(z, np.arange(z.max() + 2))

    def difference(
        self, volume: np.ndarray, reference: np.ndarray, slope: float, out: np.ndarray
    ) -> None:
        """Write the smoothed (volume - reference) x slope to `out`."""
        arguments = self.axes, self.taps, self.places, self.slice_starts
        kernels.smooth(volume, reference, slope, *arguments, out)

    def baseline(self, values: np.ndarray) -> np.ndarray:
        """One volume smoothed in float64, with 0 for what is not finite."""
        finite = np.where(np.isfinite(values), values, 0)
        return ndimage.gaussian_filter(finite, self.sigmas, truncate=TRUNCATE_SIGMAS)[self.mask]
