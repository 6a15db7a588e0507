"""The analysis mask and the ROIs, made once for everyone."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from socialrl import first_level, results, rois
from socialrl.config.first_level import FirstLevel
from socialrl.config.rois import Rois
from socialrl.images import load_volume
from socialrl.jobs.workspace import Workspace


@dataclass(frozen=True)
class Grid:
    space: str
    shape: tuple[int, ...]
    affine: np.ndarray


def regions(
    work: Workspace, *, grid: Grid, mask: Path | None, run_masks: list[Path], named: Rois
) -> None:
    settings = FirstLevel.model_construct(mask=mask)
    brain = first_level.default_mask(settings, grid.space, grid, run_masks)
    work.write_image(results.MASK, np.asarray(brain.dataobj), grid.affine, Space=grid.space)
    for name, weights in rois.weights(named, grid.affine, grid.shape, grid.space).items():
        definition = named[name].model_dump(exclude_defaults=True)
        work.write_image(results.roi_weights(name), weights, grid.affine, Definition=definition)


def read_rois(work: Workspace, names: Iterable[str]) -> dict[str, np.ndarray]:
    return {name: load_volume(work.results / results.roi_weights(name))[0] for name in names}
