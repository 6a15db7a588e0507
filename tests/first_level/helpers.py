"""Synthetic runs, and a plain in-memory GLM to compare with."""

import nibabel as nib
import numpy as np
import pandas as pd
from scipy import linalg, signal

from socialrl import first_level
from socialrl.config.first_level import FirstLevel

AFFINE = np.diag([3.0, 3.0, 3.0, 1.0])
OUTCOME = {"outcome": {"duration": 0, "modulators": ["pe"]}}


def settings(events=OUTCOME, **more):
    return FirstLevel.model_validate({"events": events, "smoothing_fwhm": 0, **more})


def trials(rng, seconds, gap=9.0):
    onsets = np.arange(8, seconds - 20, gap)
    onsets = onsets + rng.uniform(0, gap / 2, len(onsets))
    values = rng.normal(size=(3, len(onsets)))
    return pd.DataFrame(
        {"onset": onsets, "duration": 0.0, "pe": values[0], "pe2": values[1], "value": values[2]}
    )


def run_inputs(rng, n_scans=150, tr=2.0, label="run-1", n_confounds=0, n_physio=0, **more):
    """Motion wanders, and physiological terms are aliased to white noise."""
    motion = pd.DataFrame(rng.normal(size=(n_scans, n_confounds)).cumsum(axis=0)).add_prefix("m")
    confounds = first_level.Confounds(motion, np.zeros(n_scans, bool), np.zeros(n_scans))
    physio = pd.DataFrame(np.cos(rng.uniform(0, 2 * np.pi, (n_scans, n_physio)))).add_prefix("p")
    given = {"events": trials(rng, n_scans * tr), "confounds": confounds, "physiology": physio}
    return first_level.RunInputs(label, tr=tr, n_scans=n_scans, **(given | more))


def ar_noise(rng, n_scans, n_series, phi=(0.3,)):
    white = rng.standard_normal((n_scans + 100, n_series))
    return signal.lfilter([1], np.r_[1, -np.array(phi)], white, axis=0)[100:]


def image(series, shape=None, affine=AFFINE):
    """Scans x voxels as a 4D image."""
    shape = shape or (series.shape[1], 1, 1)
    return nib.Nifti1Image(series.T.reshape(*shape, -1), affine)


def whole(bold):
    return nib.Nifti1Image(np.ones(bold.shape[:3], np.uint8), bold.affine)


def fit_arrays(series, design, config, **more):
    bolds = [image(one) for one in series]
    return first_level.fit_participant(bolds, design, whole(bolds[0]), config, **more)


def estimate(model, expression):
    return first_level.contrasts(model, {"c": expression})["c"]


def response(times, onsets, heights):
    """SPM's response to impulses of unit area, from its formula."""
    from scipy.stats import gamma

    lags = np.asarray(times)[:, None] - np.asarray(onsets)
    return (gamma.pdf(lags, 6) - gamma.pdf(lags, 16) / 6) / (5 / 6) @ np.asarray(heights, float)


def noise_covariance(taps, n_scans):
    from statsmodels.tsa.arima_process import arma_acovf

    return linalg.toeplitz(arma_acovf(taps, [1], n_scans))


def plain_gls(matrices, series, filters, n_task):
    """One series: slopes of the first columns shared by runs, their covariance, and each run's
    precision of them. Each run is weighted by the residual variance of its own fit."""
    information, scores = [], []
    for x, y, taps in zip(matrices, series, filters, strict=True):
        root = linalg.cholesky(noise_covariance(taps, len(y)), lower=True)
        x, y = (linalg.solve_triangular(root, part, lower=True) for part in (x, y))
        beta, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-10)
        variance = ((y - x @ beta) ** 2).sum() / (len(y) - rank)
        task, nuisance = x[:, :n_task], x[:, n_task:]
        task = task - nuisance @ np.linalg.lstsq(nuisance, task)[0]
        information.append(task.T @ task / variance)
        scores.append(task.T @ y / variance)
    covariance = np.linalg.inv(sum(information))
    return covariance @ sum(scores), covariance, information


def filters_of(model, voxel):
    return [run.filters[model.noise_classes[voxel]] for run in model.runs.values()]
