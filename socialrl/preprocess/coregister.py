"""From the T1w to a run: a rigid map, and the distortion along the phase-encoding axis."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine, from_matvec, voxel_sizes

from socialrl.preprocess import ants
from socialrl.preprocess.anatomy import Brain
from socialrl.preprocess.motion import Motion
from socialrl.preprocess.quality import dice
from socialrl.preprocess.scans import RawScan
from socialrl.preprocess.volumes import Volume, foreground, upright_grid

_SAME_START_MM = 15.0
_DISTORTION_MM = 4.0


@dataclass(frozen=True)
class Coregistration:
    """Works in the slab's own frame, whose axes are those of the run's voxels.

    ANTs can confine a warp to an axis of the world, but not to the axis of a tilted slab.
    """

    reference: Path
    """The run's reference scan, without bias, in that frame."""
    t1w_to_slab: np.ndarray
    distortion: Path | None
    brain_dice: float
    """The overlap of the T1w's brain with the bright part of the reference, within the slab."""

    def locate(self, t1w_points: np.ndarray) -> np.ndarray:
        """The voxel coordinates at which points of the T1w show in the reference."""
        points = apply_affine(self.t1w_to_slab, t1w_points)
        if self.distortion:
            points += ants.displacement(self.distortion, points)
        return apply_affine(np.linalg.inv(Volume.load(self.reference).affine), points)


def coregister(
    bold: Path,
    phase_axis: int | None,
    motion: Motion,
    brain: Brain,
    tissues: dict[str, Path],
    seed: int,
) -> Coregistration:
    scanner = RawScan(bold).affine
    handedness = [np.sign(np.linalg.det(scanner)), 1, 1]
    slab = Volume(motion.reference, from_matvec(np.diag(voxel_sizes(scanner) * handedness)))
    slab = ants.correct_bias(slab, foreground(slab))
    reference = slab.save("reference.nii")
    mask = Volume.load(brain.mask)
    parts = _head_parts(brain, tissues, float(slab.voxel_mm.mean()))

    # The headers are right within a session. Between sessions the centres are the better guess.
    starts = [slab.affine @ np.linalg.inv(scanner)]
    apart = foreground(slab).centroid() - apply_affine(starts[0], mask.centroid())
    if np.linalg.norm(apart) > _SAME_START_MM:
        starts.append(from_matvec(np.eye(3), apart) @ starts[0])
    fits = [_rigid(brain, reference, start, {8: 50, 4: 30, 3: 20}, seed) for start in starts]
    t1w_to_slab = min(fits, key=lambda fit: np.var(slab.values - _predict(slab, parts, fit).values))

    expected = mask.at(apply_affine(np.linalg.inv(t1w_to_slab), slab.points())) > 0.5
    warp = None
    if phase_axis is not None:
        warp = _distortion(_predict(slab, parts, t1w_to_slab), reference, phase_axis, seed)
    return Coregistration(reference, t1w_to_slab, warp, dice(expected, foreground(slab).values))


def _rigid(
    brain: Brain, reference: Path, start: np.ndarray, iterations: dict[float, int], seed: int
) -> np.ndarray:
    mask = Volume.load(brain.mask)
    information = "MI" + ants.group(brain.stripped, reference, 1, 32, "Regular", 0.5)
    ants.register(
        "rigid",
        seed,
        *("-r", ants.write_affine(start, "start.mat", mask.centroid())),
        *("--masks", ants.group(mask.grown(8).save("near_brain.nii"), "NULL")),
        *ants.stage("Rigid[0.1]", information, iterations, float(mask.voxel_mm[0])),
    )
    return ants.read_affine("rigid0GenericAffine.mat")


def _head_parts(brain: Brain, tissues: dict[str, Path], voxel_mm: float) -> list[Volume]:
    """The three tissues and the rest of the head, as the run's voxels would see them."""
    t1w, mask = Volume.load(brain.t1w), Volume.load(brain.mask)
    scalp = t1w.with_values(t1w.values / t1w.values.max() * (1 - mask.values))
    return [part.as_seen_at(voxel_mm) for part in [*map(Volume.load, tissues.values()), scalp]]


def _predict(slab: Volume, parts: list[Volume], t1w_to_slab: np.ndarray) -> Volume:
    """The run as it would look without distortion: each part of the head at its best intensity."""
    points = apply_affine(np.linalg.inv(t1w_to_slab), slab.points()).reshape(-1, 3)
    design = np.column_stack([*(part.at(points) for part in parts), np.ones(len(points))])
    intensities = np.linalg.lstsq(design, slab.values.ravel())[0]
    return slab.with_values((design @ intensities).reshape(slab.values.shape))


def _distortion(undistorted: Volume, reference: Path, phase_axis: int, seed: int) -> Path:
    """SyN along one axis only, kept smooth because the true field is."""
    voxel_mm = max(_DISTORTION_MM, float(undistorted.voxel_mm.min()))
    brain = undistorted.points()[foreground(undistorted).grown(12).values]
    fixed = undistorted.regridded(*upright_grid(brain, voxel_mm)).save("undistorted.nii")
    moving = Volume.load(reference).as_seen_at(voxel_mm).save("distorted.nii")
    correlation = "CC" + ants.group(fixed, moving, 1, 2)
    # ANTs takes the smoothing of each update and of the total field as variances, in voxels.
    transform = f"SyN[0.25,{(10 / voxel_mm) ** 2:.2f},0]"
    ants.register(
        "distortion",
        seed,
        *("--restrict-deformation", "x".join(str(int(i == phase_axis)) for i in range(3))),
        *ants.stage(transform, correlation, {voxel_mm: 12}, voxel_mm),
    )
    return Path("distortion0Warp.nii.gz").absolute()
