"""Quality measures of a participant's runs, from what the pass over the BOLD kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from socialrl.first_level.basis import RunBasis
from socialrl.first_level.model import Model

if TYPE_CHECKING:
    from socialrl.first_level.one_pass import RunPass

AUTOCORRELATION_LAGS = 10


@dataclass(frozen=True)
class Quality:
    """Volumes are means over runs, and NaN outside the analysed voxels."""

    mean: np.ndarray
    """The unsmoothed mean of the uncensored scans."""
    tsnr: np.ndarray
    """That mean over the SD, with nothing regressed out."""
    physiological_share: np.ndarray | None
    """Adjusted partial R² of the physiological columns, over the runs that have some."""
    scans: pd.DataFrame
    """run, scan, time, fd_mm, dvars (percent of the mean signal, if scaled), censored."""
    rois: pd.DataFrame
    """roi, coverage (in the run with the least), tsnr (the mean of its voxels')."""
    carpet: np.ndarray
    """Some voxels from bottom to top x the rows of `scans`: unsmoothed, in SDs."""
    autocorrelation: pd.DataFrame
    """run, lag, and the residuals' mean autocorrelation `before` and `after` whitening.
    `white` is what white noise gives with this design."""


def assess(
    model: Model,
    bases: Sequence[RunBasis],
    passes: Sequence["RunPass"],
    usable: np.ndarray,
    roi_names: list[str],
    rois: Any,
) -> Quality:
    def volume(by_run: list[np.ndarray]) -> np.ndarray:
        return model.spread(np.array(by_run, np.float32).mean(axis=0)[usable])

    with np.errstate(all="ignore"):
        tsnr = [np.where(one.usable, one.mean / one.sd, 0) for one in passes]
        coverage = np.array([rois @ one.usable for one in passes])
        roi_tsnr = np.mean([rois @ one for one in tsnr] / coverage, axis=0)
    shares = [
        one.physiological_share
        for basis, one in zip(bases, passes, strict=True)
        if basis.run.physiological
    ]
    sampled = usable[passes[0].sample]
    sample = passes[0].sample[sampled]
    classes = model.noise_classes[np.cumsum(usable)[sample] - 1]
    scans, autocorrelation = [], []
    for basis, one in zip(bases, passes, strict=True):
        run = basis.run
        columns = {"fd_mm": run.fd_mm, "dvars": one.dvars, "censored": run.censored}
        when = {"run": run.label, "scan": np.arange(basis.n_scans), "time": run.times}
        scans.append(pd.DataFrame(when | columns))
        taps = model.runs[run.label].filters[classes]
        autocorrelation.append(_autocorrelation(basis, one.sample_smoothed[:, sampled], taps))
    carpet = np.vstack([one.sample_series[:, sampled] / one.sd[sample] for one in passes])
    least = coverage.min(axis=0).round(9)
    return Quality(
        mean=volume([one.mean for one in passes]),
        tsnr=volume(tsnr),
        physiological_share=volume(shares) if shares else None,
        scans=pd.concat(scans, ignore_index=True),
        rois=pd.DataFrame({"roi": roi_names, "coverage": least, "tsnr": roi_tsnr}),
        carpet=carpet.T.astype(np.float32),
        autocorrelation=pd.concat(autocorrelation, ignore_index=True),
    )


def _autocorrelation(basis: RunBasis, series: np.ndarray, taps: np.ndarray) -> pd.DataFrame:
    """As in the GLM, whitening comes first and the design is removed after it."""
    lags = np.arange(1, min(AUTOCORRELATION_LAGS, basis.n_scans - basis.order - 1) + 1)

    def mean_correlations(residuals: np.ndarray) -> np.ndarray:
        unit = residuals / np.maximum(np.linalg.norm(residuals, axis=0), 1e-30)
        return np.array([np.vdot(unit[lag:], unit[:-lag]) for lag in lags]) / max(len(taps), 1)

    def whiten(columns: np.ndarray, by: np.ndarray) -> np.ndarray:
        ends = basis.n_scans - np.arange(basis.order + 1)
        shifted = [columns[end - basis.n_scans + basis.order : end] for end in ends]
        return np.sum([tap * past for tap, past in zip(by, shifted, strict=True)], axis=0)

    q = basis.q
    before = series - q @ (q.T @ series)
    # One whitened design, for the sample's mean filter, serves all of its voxels.
    whitened_q = np.linalg.qr(whiten(q, taps.sum(axis=0) / max(len(taps), 1)))[0]
    after = whiten(before, taps.T)
    after -= whitened_q @ (whitened_q.T @ after)
    white = [-np.vdot(q[lag:], q[:-lag]) / basis.df for lag in lags]
    columns = {"before": mean_correlations(before), "after": mean_correlations(after)}
    return pd.DataFrame({"run": basis.run.label, "lag": lags, **columns, "white": white})
