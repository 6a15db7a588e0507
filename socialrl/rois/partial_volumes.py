"""The fraction of each voxel of a grid that a region fills."""

import itertools
from collections.abc import Callable

import numpy as np
from nibabel.affines import apply_affine, voxel_sizes

Shape = tuple[int, ...]


def of_image(
    values: np.ndarray, source: np.ndarray, affine: np.ndarray, shape: Shape
) -> np.ndarray:
    """The mean, over each voxel of the grid, of an image whose affine is `source`.

    Interpolating at voxel centres would miss a small nucleus on a coarse grid altogether.
    """
    spans = [np.flatnonzero(values.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    first = np.array([span[0] for span in spans])
    values = values[tuple(slice(span[0], span[-1] + 1) for span in spans)].astype(float)
    source = source.copy()
    source[:3, 3] = apply_affine(source, first)

    to_grid = np.linalg.inv(affine) @ source
    linked = np.abs(to_grid[:3, :3]) > 1e-6
    if linked.sum() == 3:  # parallel axes: overlaps are exact, one axis at a time
        source_axes = linked.argmax(axis=1)
        values = values.transpose(source_axes)
        for axis, source_axis in enumerate(source_axes):
            step = to_grid[axis, source_axis]
            centres = to_grid[axis, 3] + step * np.arange(values.shape[0])
            overlap = _overlap(centres, abs(step), shape[axis])
            values = np.tensordot(values, overlap, axes=(0, 0))
        return np.where(values > 1e-9, values, 0).clip(max=1)

    padded = np.pad(values, 1)

    def value_at(points_mm: np.ndarray) -> np.ndarray:
        voxels = np.rint(apply_affine(np.linalg.inv(source), points_mm)).astype(int) + 1
        return padded[tuple(np.clip(voxels, 0, np.array(padded.shape) - 1).T)]

    corners = apply_affine(source, _corners(np.full(3, -0.5), np.array(values.shape) - 0.5))
    return _sampled(value_at, corners, voxel_sizes(source).min() / 2, affine, shape)


def of_sphere(centre: np.ndarray, radius: float, affine: np.ndarray, shape: Shape) -> np.ndarray:
    """Centre and radius are in mm."""

    def inside(points_mm: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points_mm - centre, axis=1) <= radius

    corners = _corners(centre - radius, centre + radius)
    return _sampled(inside, corners, radius / 16, affine, shape)


def _overlap(centres: np.ndarray, width: float, length: int) -> np.ndarray:
    """Intervals x grid voxels: the length that they share, in grid voxels."""
    voxels = np.arange(length)
    upper = np.minimum(centres[:, None] + width / 2, voxels + 0.5)
    lower = np.maximum(centres[:, None] - width / 2, voxels - 0.5)
    return (upper - lower).clip(min=0)


def _corners(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.array(list(itertools.product(*zip(low, high, strict=True))))


def _sampled(
    value_at: Callable[[np.ndarray], np.ndarray],
    corners_mm: np.ndarray,
    spacing_mm: float,
    affine: np.ndarray,
    shape: Shape,
) -> np.ndarray:
    """The mean of a function at evenly spread points in each voxel that a box touches."""
    corners = np.rint(apply_affine(np.linalg.inv(affine), corners_mm)).astype(int)
    low, high = corners.min(axis=0).clip(0, shape), (corners.max(axis=0) + 1).clip(0, shape)
    voxels = np.argwhere(np.ones(high - low, bool)) + low
    counts = np.ceil(voxel_sizes(affine) / spacing_mm).clip(4, 24).astype(int)
    offsets = (np.argwhere(np.ones(counts, bool)) + 0.5) / counts - 0.5
    fractions = np.zeros(shape)
    for chunk in np.array_split(voxels, 1 + len(voxels) * len(offsets) // 1_000_000):
        points = apply_affine(affine, (chunk[:, None] + offsets).reshape(-1, 3))
        fractions[tuple(chunk.T)] = value_at(points).reshape(-1, len(offsets)).mean(axis=1)
    return fractions
