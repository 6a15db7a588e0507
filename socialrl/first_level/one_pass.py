"""The one pass over a run's BOLD."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from socialrl.errors import UserError
from socialrl.first_level import kernels
from socialrl.first_level.basis import Residuals, RunBasis
from socialrl.first_level.smoothing import Smoother
from socialrl.first_level.sums import VoxelSums
from socialrl.first_level.volumes import read_ahead, scale_factors, volumes
from socialrl.images import image_name

# Of the brain's usual intensity. Dark nuclei have some 30%, and even air has more than this.
NO_SIGNAL = 0.01
SAMPLE_VOXELS = 400


@dataclass
class RunPass:
    """What is left of a run's BOLD. Voxel arrays cover the whole mask, usable or not."""

    residuals: Residuals
    usable: np.ndarray
    mean: np.ndarray
    """Unsmoothed and over the uncensored scans, like `sd`."""
    sd: np.ndarray
    physiological_share: np.ndarray
    dvars: np.ndarray
    roi_series: np.ndarray
    """Scans x ROIs: weighted means of the usable voxels, scaled like the voxels."""
    sample: np.ndarray
    """A few voxels, evenly spread over the mask, whose series are kept."""
    sample_series: np.ndarray
    """Scans x sample, unsmoothed and less the mean."""
    sample_smoothed: np.ndarray
    """Scans x sample, as the GLM saw them."""


def roi_matrix(rois: Mapping[str, np.ndarray], mask: np.ndarray) -> sparse.csr_array:
    """ROIs x the voxels of a mask indexed [z, y, x]. A row's sum is the ROI's share in the mask."""
    rows = [sparse.csr_array((0, mask.sum()))]
    for name, weights in rois.items():
        if weights.shape != mask.T.shape:
            raise UserError(f"ROI {name!r} has shape {weights.shape}, the BOLD {mask.T.shape}.")
        rows.append(sparse.csr_array(weights.T[mask][None] / (weights.sum(dtype=float) or 1.0)))
    return sparse.csr_array(sparse.vstack(rows, dtype=float))


def read_run(
    image: Any,
    basis: RunBasis,
    smoother: Smoother,
    rois: sparse.csr_array,
    percent: bool,
    threads: int,
    allowed: np.ndarray | bool = True,
) -> RunPass:
    """Stream a run. Only `allowed` voxels may enter the ROI series."""
    mask, censored = smoother.mask, basis.run.censored
    slope, intercept = map(float, scale_factors(image))
    # Every volume is taken relative to the first good one, since dummy scans may be bright.
    with closing(volumes(image)) as source:
        reference = next(islice(source, int(censored.argmin()), None))
    voxels, stored = np.flatnonzero(mask).astype(np.uint32), reference[mask].astype(float)
    start = stored * slope + intercept
    positive = start[np.isfinite(start) & (start > 0)]
    floor = NO_SIGNAL * np.percentile(positive, 75) if percent and len(positive) else -np.inf
    hopeful = np.isfinite(start) & (start > floor) & allowed
    in_rois = np.unique(rois.indices)
    in_rois = in_rois[hopeful[in_rois]]
    roi_weights = rois[:, in_rois]

    glm, latest = VoxelSums(basis, len(voxels), threads), np.zeros(len(voxels), np.float32)
    sums, squares = np.zeros((2, len(voxels)))
    sample = np.unique(np.linspace(0, len(voxels) - 1, SAMPLE_VOXELS).astype(int))
    steps, roi_sums = np.empty(basis.n_scans), np.empty((basis.n_scans, rois.shape[0]))
    sample_series, sample_smoothed = np.empty((2, basis.n_scans, len(sample)), np.float32)
    with closing(read_ahead(image) if threads > 1 else volumes(image)) as source:
        for scan, volume in enumerate(source):
            row, counted = glm.next_row(), not censored[scan]
            if counted:
                smoother.difference(volume, reference, slope, row)
            else:
                row[:] = 0  # its own regressor would absorb any value
            steps[scan] = kernels.track(
                volume.reshape(-1), voxels, stored, slope, counted, latest, sums, squares
            )
            roi_sums[scan] = roi_weights @ latest[in_rois]
            sample_series[scan], sample_smoothed[scan] = latest[sample], row[sample]
    residuals, smoothed_mean, share = glm.finish()
    del glm

    count = (~censored).sum()
    with np.errstate(all="ignore"):
        mean = start + sums / count
        sd = np.sqrt((squares - sums**2 / count) / (count - 1))
        usable = np.isfinite(sd) & (sd > 0)
        if percent:
            _refuse_centred(image, mean[usable] / sd[usable])
            smoothed_mean += smoother.baseline(reference.astype(float) * slope + intercept)
            usable &= (mean > np.maximum(sd, floor)) & (smoothed_mean > 0)
            factor = np.where(usable, 100 / smoothed_mean, 1)[:, None]
            residuals.coefficients *= factor
            residuals.probes *= factor
            residuals.lag_sums *= factor**2
        usable &= hopeful
        if (~usable & (squares != 0))[in_rois].any():
            # Rare: a voxel that has already entered an ROI's sum turned out to be unusable.
            del residuals
            return read_run(image, basis, smoother, rois, percent, threads, usable)
        roi_start = rois @ np.where(usable, start, 0)
        series = (roi_sums + roi_start) / (rois @ usable)
        dvars = np.r_[np.nan, np.sqrt(steps[1:] / usable.sum())]
        if percent:
            series = 100 * (series / series[~censored].mean(axis=0) - 1)
            dvars *= 100 * usable.sum() / mean[usable].sum()
        sample_series -= sums[sample] / count
    return RunPass(
        residuals, usable, mean, sd, share, dvars, series, sample, sample_series, sample_smoothed
    )


def _refuse_centred(image: Any, tsnr: np.ndarray) -> None:
    if len(tsnr) and np.median(tsnr) < 1:
        raise UserError(
            f"{image_name(image)}: the voxels' means are smaller than their fluctuations, so the "
            "series have been centred and percent signal change has no meaning. Set "
            "`first_level.scaling: none`, or use the data from before the centring."
        )
