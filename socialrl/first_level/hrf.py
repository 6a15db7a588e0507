"""Responses to events at their exact times, from nilearn's response functions."""

from functools import cache

import numpy as np

from socialrl.first_level.events import RESPONSE_SECONDS

SAMPLES_PER_SECOND = 500
LAGS = np.linspace(0, RESPONSE_SECONDS, RESPONSE_SECONDS * SAMPLES_PER_SECOND)
NILEARN_NAMES = {"derivative": "time_derivative", "dispersion": "dispersion_derivative"}


@cache
def _kernels(hrf: str) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each basis function's response to an impulse of unit area, and to a step, at `LAGS`."""
    from nilearn.glm import first_level

    shape, *extras = hrf.split(" + ")
    names = [f"{shape}_hrf", *(f"{shape}_{NILEARN_NAMES[extra]}" for extra in extras)]
    sampled = [getattr(first_level, name)(1.0, SAMPLES_PER_SECOND) for name in names]
    return [(kernel * SAMPLES_PER_SECOND, np.cumsum(kernel)) for kernel in sampled]


def convolve(
    times: np.ndarray, onsets: np.ndarray, durations: np.ndarray, heights: np.ndarray, hrf: str
) -> np.ndarray:
    """Scans x regressors x basis functions, for `heights` of events x regressors.

    An epoch is a step up and a step down. Only the scans that an event reaches are evaluated.
    """
    first = np.searchsorted(times, onsets)
    reach = np.searchsorted(times, onsets + durations + RESPONSE_SECONDS) - first
    event = np.repeat(np.arange(len(onsets)), reach)
    scan = np.arange(reach.sum()) + np.repeat(first - (np.cumsum(reach) - reach), reach)
    since_onset, duration = times[scan] - onsets[event], durations[event]
    is_impulse = duration < 1 / SAMPLES_PER_SECOND

    kernels = _kernels(hrf)
    columns = np.zeros((len(times), heights.shape[1], len(kernels)))
    for basis, (impulse, step) in enumerate(kernels):
        epoch = np.interp(since_onset, LAGS, step) - np.interp(since_onset - duration, LAGS, step)
        response = np.where(is_impulse, np.interp(since_onset, LAGS, impulse), epoch)
        for regressor, height in enumerate(heights.T):
            columns[:, regressor, basis] = np.bincount(scan, response * height[event], len(times))
    return columns
