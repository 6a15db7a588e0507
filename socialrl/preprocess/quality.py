"""The anatomy in template space, and the overlaps that say whether a registration has failed."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from socialrl.config.preprocess import Preprocess
from socialrl.preprocess.anatomy import Brain, Normalisation
from socialrl.preprocess.template import output_grid, template_brain
from socialrl.preprocess.volumes import Volume, class_means, grid_points

THRESHOLDS = {"brain_dice": 0.9, "white_matter_dice": 0.75, "bold_brain_dice": 0.8}
_TISSUE_LABELS = ("GM", "WM", "CSF")


@dataclass(frozen=True)
class NormalisedAnatomy:
    t1w: Path
    mask: Path
    tissues: Path
    template: Path
    overlaps: dict[str, float]


def dice(first: np.ndarray, second: np.ndarray) -> float:
    return float(2 * np.sum(first & second) / max(first.sum() + second.sum(), 1))


def assess_anatomy(
    brain: Brain, tissues: dict[str, Path], normalisation: Normalisation, settings: Preprocess
) -> NormalisedAnatomy:
    """A warp can fit the outline of the brain to the template's and be wrong everywhere inside.

    So the white matter, found in each image from its intensities alone, has to overlap as well.
    """
    grid = output_grid(settings)
    points = normalisation.to_t1w(grid_points(*grid))

    def normalised(path: Path) -> np.ndarray:
        return Volume.load(path).as_seen_at(settings.voxel_mm).at(points)

    mask = normalised(brain.mask) > 0.5
    labels = mask * (1 + np.argmax([normalised(tissues[name]) for name in _TISSUE_LABELS], axis=0))

    full = template_brain(settings)
    inside = full.values > 0
    white = full.values > class_means(full.values[inside], 3)[1:].mean()
    found = {"brain_dice": (mask, inside), "white_matter_dice": (labels == 2, white)}
    template = full.regridded(*grid)
    return NormalisedAnatomy(
        t1w=template.with_values(normalised(brain.t1w)).save("t1w.nii.gz"),
        mask=template.with_values(mask).save("mask.nii.gz"),
        tissues=template.with_values(labels).save("tissues.nii.gz"),
        template=template.save("template.nii.gz"),
        overlaps={
            measure: dice(ours, full.with_values(theirs).regridded(*grid).values > 0.5)
            for measure, (ours, theirs) in found.items()
        },
    )
