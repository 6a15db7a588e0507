"""A 3D array with its place in the world, and the few things that every step does to one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy import ndimage

from socialrl.images import load_volume, save_image

FWHM_PER_SD = 2.3548


@dataclass(frozen=True)
class Volume:
    values: np.ndarray
    affine: np.ndarray

    @classmethod
    def load(cls, path: Path | str) -> "Volume":
        return cls(*load_volume(path))

    def save(self, name: Path | str) -> Path:
        save_image(self.values, self.affine, name)
        return Path(name).absolute()

    @property
    def voxel_mm(self) -> np.ndarray:
        return voxel_sizes(self.affine)

    def with_values(self, values: np.ndarray) -> "Volume":
        return Volume(values, self.affine)

    def points(self) -> np.ndarray:
        """The centres of the voxels in RAS mm (x, y, z, 3)."""
        return grid_points(self.affine, self.values.shape)

    def centroid(self) -> np.ndarray:
        return apply_affine(self.affine, ndimage.center_of_mass(self.values))

    def at(self, points: np.ndarray, order: int = 1) -> np.ndarray:
        """The values at points (..., 3) in RAS mm, fading to zero just beyond the grid."""
        voxels = np.moveaxis(apply_affine(np.linalg.inv(self.affine), points), -1, 0)
        return ndimage.map_coordinates(
            self.values, voxels, np.float32, order=order, mode="grid-constant"
        )

    def smoothed(self, fwhm_mm: float | np.ndarray) -> "Volume":
        sd = fwhm_mm / FWHM_PER_SD / self.voxel_mm
        return self.with_values(ndimage.gaussian_filter(self.values, sd, output=np.float32))

    def as_seen_at(self, voxel_mm: float) -> "Volume":
        """Blurred as larger voxels would see it, so that sampling it coarsely does not alias."""
        return self.smoothed(np.sqrt(np.maximum(voxel_mm**2 - self.voxel_mm**2, 0)))

    def regridded(self, affine: np.ndarray, shape: tuple[int, ...]) -> "Volume":
        blurred = self.as_seen_at(voxel_sizes(affine).min())
        return Volume(blurred.at(grid_points(affine, shape)), affine)

    def grown(self, distance_mm: float) -> "Volume":
        """This mask, dilated; or eroded, if the distance is negative."""
        mask = self.values > 0.5
        if distance_mm < 0:
            inside = ndimage.distance_transform_edt(mask, sampling=self.voxel_mm)
            return self.with_values(inside > -distance_mm)
        outside = ndimage.distance_transform_edt(~mask, sampling=self.voxel_mm)
        return self.with_values(outside <= distance_mm)


def grid_points(affine: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))


def upright_grid(points: np.ndarray, voxel_mm: float) -> tuple[np.ndarray, tuple[int, ...]]:
    """The affine and shape of a grid along the RAS axes that spans these points (n, 3)."""
    low, high = points.min(axis=0), points.max(axis=0)
    shape = np.floor((high - low) / voxel_mm + 1e-3).astype(int) + 1
    return from_matvec(np.eye(3) * voxel_mm, low), tuple(map(int, shape))


def corners(affine: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return apply_affine(affine, np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(shape[:3]) - 1))


def class_means(values: np.ndarray, n_classes: int) -> np.ndarray:
    """The centres of one-dimensional k-means, darkest first."""
    values = np.minimum(values.ravel(), np.percentile(values, 99.5))
    counts, edges = np.histogram(values, 256)
    levels = (edges[1:] + edges[:-1]) / 2
    means = np.linspace(edges[0], edges[-1], n_classes + 2)[1:-1]
    for _ in range(50):
        nearest = np.abs(levels[:, None] - means).argmin(axis=1)
        sizes = np.bincount(nearest, counts, n_classes)
        np.divide(np.bincount(nearest, counts * levels, n_classes), sizes, means, where=sizes > 0)
    return means


def largest_part(mask: np.ndarray) -> np.ndarray:
    parts, _ = ndimage.label(mask)
    return parts == 1 + np.bincount(parts.ravel(), minlength=2)[1:].argmax()


def foreground(volume: Volume) -> Volume:
    """The largest bright object, without holes: the head in a T1w, the brain in an EPI."""
    bright = volume.values > class_means(volume.values, 2).mean()
    return volume.with_values(ndimage.binary_fill_holes(largest_part(bright)))
