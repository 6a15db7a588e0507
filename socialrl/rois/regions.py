"""From the config's regions to weights on a grid."""

from collections.abc import Mapping

import numpy as np

from socialrl.config.rois import Roi
from socialrl.errors import UserError, suggest
from socialrl.group.atlases import atlas_file
from socialrl.images import is_mni, load_volume
from socialrl.rois import partial_volumes
from socialrl.rois.presets import PRESETS


def weights(
    rois: Mapping[str, Roi], affine: np.ndarray, shape: tuple[int, ...], space: str
) -> dict[str, np.ndarray]:
    """For each ROI, the fraction of each voxel of the grid that it fills."""
    if found := _preset_problems(rois, space):
        raise UserError(*found)
    affine, shape = np.asarray(affine, float), tuple(shape[:3])
    result = {}
    for name, roi in rois.items():
        if roi.sphere is None:
            fractions = partial_volumes.of_image(*_region_image(name, roi), affine, shape)
        else:
            fractions = partial_volumes.of_sphere(np.array(roi.sphere), roi.radius, affine, shape)
        result[name] = fractions.astype(np.float32)
    return result


def problems(rois: Mapping[str, Roi], space: str) -> list[str]:
    """Unknown presets, presets outside MNI space, and unusable masks and atlases."""
    found = _preset_problems(rois, space)
    for name, roi in rois.items():
        if roi.mask or roi.atlas:
            try:
                _region_image(name, roi)
            except UserError as error:
                found += error.problems
    return found


def _preset_problems(rois: Mapping[str, Roi], space: str) -> list[str]:
    presets = {name: roi.preset for name, roi in rois.items() if roi.preset is not None}
    found = [
        f"rois.{name}: there is no preset {preset!r}. {suggest(preset, PRESETS)}"
        for name, preset in presets.items()
        if preset not in PRESETS
    ]
    if presets and not is_mni(space):
        found.append(
            f"rois: the presets ({', '.join(presets)}) are drawn in adult MNI space, but the "
            f"data are in {space!r}. Give `rois` masks in that space, or set `rois: {{}}`."
        )
    return found


def _region_image(name: str, roi: Roi) -> tuple[np.ndarray, np.ndarray]:
    """The region as values from 0 to 1 on its own grid, and that grid's affine."""
    path = roi.mask or roi.atlas or atlas_file("HCPEx.nii")
    values, affine = load_volume(path)
    place = f"rois.{name}: {path}"
    if roi.mask:
        return _mask_values(np.nan_to_num(values), roi.threshold, place), affine

    region = np.zeros_like(values, bool)
    for label in PRESETS[roi.preset] if roi.preset else roi.labels:
        # Labels that were stored with a scale factor are only nearly whole.
        voxels = (values > label - 0.01) & (values < label + 0.01)
        if not voxels.any():
            raise UserError(f"{place} has no voxel with label {label}. Correct `labels`.")
        region |= voxels
    return region, affine


def _mask_values(values: np.ndarray, threshold: float | None, place: str) -> np.ndarray:
    if threshold is not None:
        values = values > threshold
    if not values.any():
        raise UserError(f"{place} is empty. Check the file, and `threshold` if you gave one.")
    levels = np.unique(values[values != 0])
    if len(levels) == 1:
        return values != 0
    if levels[0] < -1e-6 or levels[-1] > 1 + 1e-6:
        raise UserError(
            f"{place} holds values from {levels[0]:g} to {levels[-1]:g}, so it is neither binary "
            "nor probabilities. Add a `threshold`, or use `atlas` with `labels`."
        )
    return values.clip(0, 1)
