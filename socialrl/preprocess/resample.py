"""One interpolation of each scan, through motion, distortion, coregistration and normalisation.

The transforms are composed once, in memory; only a rigid matrix differs from scan to scan.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from isal import igzip
from nibabel.affines import apply_affine
from scipy import ndimage

from socialrl.errors import UserError
from socialrl.images import make_image
from socialrl.preprocess.anatomy import Normalisation
from socialrl.preprocess.coregister import Coregistration
from socialrl.preprocess.motion import Motion
from socialrl.preprocess.quality import NormalisedAnatomy
from socialrl.preprocess.scans import RawRun, RawScan
from socialrl.preprocess.volumes import Volume

# Far enough beyond the brain that smoothing does not see the zeros.
_MARGIN_MM = 10.0
# Confounds come from this many voxels of each region, which bounds the memory.
_SAMPLE_SIZES = {"brain": 20_000, "WM": 4_000, "CSF": 4_000}
_MIN_PURE_MM3 = 2_000


@dataclass(frozen=True)
class Resampled:
    bold: Path
    mask: Path
    boldref: Path
    samples: Path
    """For the brain, white matter and fluid: the series of a sample of voxels (voxel, scan)."""


def resample(
    run: RawRun,
    motion: Motion,
    coregistration: Coregistration,
    normalisation: Normalisation,
    anatomy: NormalisedAnatomy,
    threads: int,
) -> Resampled:
    scans, brain = RawScan(run.bold), Volume.load(anatomy.mask)
    wanted = brain.grown(_MARGIN_MM).values
    in_reference = coregistration.locate(normalisation.to_t1w(brain.points()[wanted]))
    to_scan = np.linalg.inv(scans.affine) @ motion.matrices @ scans.affine

    # A place that ever leaves the slab would jump between signal and zero, so it is left out.
    seen, middle = np.ones(len(in_reference), bool), (np.array(scans.shape) - 1) / 2
    for matrix in to_scan:
        seen &= (np.abs(apply_affine(matrix, in_reference) - middle) <= middle + 0.5).all(axis=1)
    wanted[wanted] = seen
    mask = brain.with_values(wanted & (brain.values > 0))
    if not mask.values.any():
        raise UserError(
            f"{run.bold}: no part of the brain stays inside the image. Check that it and the T1w "
            "show a head, with the right orientation in their headers."
        )

    chosen = _noise_voxels(mask, Volume.load(anatomy.tissues))
    samples = {name: np.empty((len(at[0]), len(scans)), np.float32) for name, at in chosen.items()}
    volume, total = np.zeros(wanted.shape, np.float32, order="F"), np.zeros(wanted.shape)
    with igzip.IGzipFile("bold.nii.gz", "wb", compresslevel=1, mtime=0) as file:
        file.write(_header(volume, brain.affine, len(scans), run.tr))
        for i, values in enumerate(_interpolated(scans, to_scan, in_reference[seen], threads)):
            volume[wanted] = values
            file.write(volume.tobytes(order="F"))
            total += volume * (i >= motion.n_unsteady)
            for name, at in chosen.items():
                samples[name][:, i] = volume[at]
    np.savez("samples.npz", allow_pickle=False, **samples)
    return Resampled(
        bold=Path("bold.nii.gz").absolute(),
        mask=mask.save("mask.nii.gz"),
        boldref=mask.with_values(total / (len(scans) - motion.n_unsteady)).save("boldref.nii.gz"),
        samples=Path("samples.npz").absolute(),
    )


def _interpolated(
    scans: RawScan, to_scan: np.ndarray, in_reference: np.ndarray, threads: int
) -> Iterator[np.ndarray]:
    """Each scan's cubic spline at these voxel coordinates of the reference."""

    def interpolate(scan: Volume, matrix: np.ndarray) -> np.ndarray:
        voxels = apply_affine(matrix, in_reference).T
        return np.maximum(ndimage.map_coordinates(scan.values, voxels, order=3, mode="mirror"), 0)

    with ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(scans), 4 * threads):
            batch = range(len(scans))[first : first + 4 * threads]
            yield from pool.map(interpolate, map(scans.volume, batch), to_scan[batch])


def _header(volume: np.ndarray, affine: np.ndarray, n_scans: int, tr: float) -> bytes:
    """The bytes before the voxels of a series, so that it can be written a scan at a time."""
    image = make_image(volume, affine)
    header = image.header
    header.set_data_shape((*volume.shape, n_scans))
    header.set_zooms((*header.get_zooms()[:3], tr))
    header.set_xyzt_units("mm", "sec")
    header.set_slope_inter(1, 0)
    header.set_data_offset(header.single_vox_offset)
    return header.binaryblock.ljust(header.single_vox_offset, b"\0")


def _noise_voxels(mask: Volume, tissues: Volume) -> dict[str, tuple[np.ndarray, ...]]:
    """Voxels spread over the brain, and over the white matter and ventricles far from any other
    tissue, since task signal from grey matter must stay out of the confounds."""
    deep = mask.values & tissues.grown(-10).values
    deep = deep if deep.any() else mask.values
    at_least = int(np.ceil(_MIN_PURE_MM3 / mask.voxel_mm.prod()))
    regions = {"brain": mask.values}
    for name, label in (("WM", 2), ("CSF", 3)):
        purity = tissues.with_values(tissues.values == label).smoothed(6).values
        regions[name] = deep & (purity >= min(0.95, np.sort(purity[deep])[-at_least:][0]))
    chosen = {}
    for name, region in regions.items():
        voxels = np.argwhere(region)
        evenly = np.linspace(0, len(voxels) - 1, min(len(voxels), _SAMPLE_SIZES[name]))
        chosen[name] = tuple(voxels[evenly.round().astype(int)].T)
    return chosen
