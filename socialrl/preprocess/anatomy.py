"""The T1w's steps: bias correction, brain extraction, segmentation and normalisation.

Each is a node of the workflow, and writes into the current folder.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from socialrl.config.preprocess import Preprocess
from socialrl.preprocess import ants
from socialrl.preprocess.scans import RawScan
from socialrl.preprocess.template import template_brain
from socialrl.preprocess.volumes import (
    Volume,
    class_means,
    corners,
    largest_part,
    upright_grid,
)

TISSUES = ("CSF", "GM", "WM")  # from dark to bright
_EXTRACTION_MM = 4.0
_TEMPLATE_MARGIN_MM = 12.0


@dataclass(frozen=True)
class Brain:
    t1w: Path
    """The whole head, without bias."""
    mask: Path
    stripped: Path
    from_template: np.ndarray
    """A first, affine, estimate."""


@dataclass(frozen=True)
class Normalisation:
    warp: Path
    affine: Path

    def to_t1w(self, template_points: np.ndarray) -> np.ndarray:
        warped = template_points + ants.displacement(self.warp, template_points)
        return apply_affine(ants.read_affine(self.affine), warped)


def conform(t1w: Path, settings: Preprocess) -> Path:
    """Put the T1w on an upright grid, so that ANTs never has to interpret a scanner's header."""
    scan = RawScan(t1w)
    raw = scan.volume(0)
    voxel_mm = max(settings.anatomy_mm, round(float(raw.voxel_mm.min()), 2))
    return raw.regridded(*upright_grid(corners(raw.affine, raw.values.shape), voxel_mm)).save(
        "t1w.nii"
    )


def extract_brain(conformed: Path, settings: Preprocess, seed: int) -> Brain:
    """Lay the template's brain on the head, then let the head's intensities settle its border."""
    raw = Volume.load(conformed)
    t1w = ants.correct_bias(raw, _bright(raw))
    template, inside = _template_at(settings, _EXTRACTION_MM)
    head = t1w.regridded(*upright_grid(corners(t1w.affine, t1w.values.shape), _EXTRACTION_MM))
    fixed, moving = template.save("template.nii"), head.save("head.nii")
    start = _find_brain(head, template, inside)
    information = "MI" + ants.group(fixed, moving, 1, 32)
    ants.register(
        "coarse",
        seed,
        *("-r", ants.write_affine(start, "start.mat", inside.centroid())),
        # The template has no scalp, so the comparison stops within the dark band of the skull.
        *("--masks", ants.group(inside.grown(4).save("within_skull.nii"), "NULL")),
        *ants.stage("Rigid[0.2]", information, {8: 60}, _EXTRACTION_MM),
        *ants.stage("Affine[0.1]", information, {8: 60, 4: 25}, _EXTRACTION_MM),
        *ants.stage(
            "SyN[0.2,3,0.5]", "CC" + ants.group(fixed, moving, 1, 2), {8: 20, 4: 6}, _EXTRACTION_MM
        ),
    )
    from_template = ants.read_affine("coarse0GenericAffine.mat")
    points = apply_affine(np.linalg.inv(from_template), t1w.points())
    expected = inside.at(points + ants.displacement("coarse1InverseWarp.nii.gz", points))

    mask = _settle_border(t1w, t1w.with_values(expected > 0.5))
    t1w = ants.correct_bias(raw, mask)
    stripped = t1w.with_values(t1w.values * mask.values)
    return Brain(
        t1w.save("t1w.nii"), mask.save("mask.nii"), stripped.save("stripped.nii"), from_template
    )


def segment(brain: Brain) -> dict[str, Path]:
    """Each tissue's probability, by Atropos (Avants et al. 2011).

    It gets no priors from the template, so the tissues are fair evidence on the normalisation.
    """
    ants.call(
        "Atropos",
        *("-d", 3, "-a", brain.t1w, "-x", brain.mask, "-i", "KMeans[3]", "-c", "[3,0]"),
        *("-m", "[0.1,1x1x1]", "--use-random-seed", 0, "-o", "[labels.nii,tissue%d.nii]"),
    )
    return {name: Path(f"tissue{i}.nii").absolute() for i, name in enumerate(TISSUES, 1)}


def normalise(brain: Brain, settings: Preprocess, seed: int) -> Normalisation:
    """An affine map and then SyN (Avants et al. 2008), from the template's brain to this one."""
    voxel_mm = float(Volume.load(brain.mask).voxel_mm[0])
    template, inside = _template_at(settings, voxel_mm)
    fixed = template.save("template.nii")
    information = "MI" + ants.group(fixed, brain.stripped, 1, 32, "Regular", 0.25)
    correlation = "CC" + ants.group(fixed, brain.stripped, 1, 2)
    coarse = {level_mm: n for level_mm, n in {6.0: 30, 3.0: 20}.items() if level_mm > voxel_mm}
    ants.register(
        "fine",
        seed,
        *("-r", ants.write_affine(brain.from_template, "start.mat", inside.centroid())),
        *ants.stage("Affine[0.1]", information, {6: 50, 3: 25}, voxel_mm),
        *ants.stage("SyN[0.2,3,0]", correlation, coarse | {voxel_mm: 8}, voxel_mm),
    )
    return Normalisation(
        Path("fine1Warp.nii.gz").absolute(), Path("fine0GenericAffine.mat").absolute()
    )


def _template_at(settings: Preprocess, voxel_mm: float) -> tuple[Volume, Volume]:
    """The template's brain and its mask, cropped."""
    brain = template_brain(settings)
    (box,) = ndimage.find_objects((brain.values > 0).astype(np.int8))
    origin = from_matvec(np.eye(3), [side.start for side in box])
    extent = corners(brain.affine @ origin, brain.values[box].shape)
    grid = upright_grid(np.r_[extent - _TEMPLATE_MARGIN_MM, extent + _TEMPLATE_MARGIN_MM], voxel_mm)
    return brain.regridded(*grid), brain.with_values(brain.values > 0).regridded(*grid)


def _bright(t1w: Volume) -> Volume:
    return t1w.with_values(t1w.values > class_means(t1w.values, 2).mean())


def _find_brain(head: Volume, template: Volume, inside: Volume) -> np.ndarray:
    """A start for the registration: the best of a coarse search over place, pitch and size.

    The centre of mass is no guide, since it depends on how much neck the scan takes in.
    """
    points = head.points()[_bright(head).values]
    crown = np.percentile(points[:, 2], 99.8)
    upper = points[points[:, 2] > crown - 80]
    guess = np.r_[upper[:, :2].mean(axis=0), crown - 80]

    sparse = np.s_[::3, ::3, ::3]
    chosen = inside.grown(4).values[sparse]
    centre = inside.centroid()
    offsets = template.points()[sparse][chosen] - centre
    expected = template.smoothed(8).values[sparse][chosen]
    expected -= expected.mean()
    blurred = head.smoothed(8)
    places = guess + (np.indices((3, 5, 7)).reshape(3, -1).T - [1, 2, 3]) * 7.0

    candidates = []
    for pitch in range(-30, 31, 10):
        for size in (0.85, 0.92, 1.0):
            linear = Rotation.from_euler("x", pitch, degrees=True).as_matrix() * size
            seen = blurred.at(places[:, None] + offsets @ linear.T)
            match = seen @ expected / (seen.std(axis=1) + 1e-9)
            start = from_matvec(linear, places[match.argmax()] - linear @ centre)
            candidates.append((match.max(), start))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _settle_border(t1w: Volume, expected: Volume) -> Volume:
    """Grey and white matter near the expected brain, cut free of the scalp, with their sulci."""
    fluid, grey, _ = class_means(t1w.values[expected.values], 3)
    tissue = t1w.with_values((t1w.values > (fluid + grey) / 2) & expected.grown(4).values)
    core = t1w.with_values(largest_part(tissue.grown(-3).values) | expected.grown(-6).values)
    brain = t1w.with_values(core.grown(4.5).values & tissue.values | core.values)
    return t1w.with_values(ndimage.binary_fill_holes(brain.grown(6).grown(-5).values))
