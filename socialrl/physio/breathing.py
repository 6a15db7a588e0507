"""The phase and depth of breathing, from a belt that reads higher on inhaling."""

from dataclasses import replace

import numpy as np

from socialrl.physio.traces import Fault, Trace, within

RATE_HZ = 20.0
FLAT_S = 10.0  # a deep sigh can hold a sound belt at its limit for a few seconds
STILL_S = 20.0  # longer than the pause after a sigh
STILL_DEPTH = 0.05  # of the usual depth
CLIPPED_SHARE, CLIPPED_WINDOW_S = 0.15, 60.0
BREATHS_PER_MINUTE = (3, 45)


def clean(belt: Trace) -> Trace:
    """Without its cubic trend, between 0.01 and 2 Hz, at `RATE_HZ` (as in Kasper et al. 2017)."""
    times = belt.times
    sparse = slice(None, None, max(1, int(belt.rate_hz // RATE_HZ)))
    trend = np.polynomial.Polynomial.fit(times[sparse], belt.values[sparse], 3)
    filtered = replace(belt, values=belt.values - trend(times)).band(0.01, 2)
    grid = np.arange(times[0], times[-1] + 0.5 / RATE_HZ, 1 / RATE_HZ)
    return Trace(np.interp(grid, times, filtered), RATE_HZ, belt.start_s)


def respiratory_phase(
    breathing: Trace, times: np.ndarray, run_s: tuple[float, float], faults: list[Fault]
) -> np.ndarray:
    """Radians: pi with empty lungs, rising to 2 pi on inhaling, and from 0 to pi on exhaling.

    This is the histogram-equalised phase of Glover et al. (2000) plus pi, as PhysIO has it.
    """
    from scipy.signal import savgol_filter

    run = breathing.between(*run_s)
    levels = np.sort(run.values[~within(faults, run.times)])
    slopes = savgol_filter(breathing.values, round(RATE_HZ) + 1, polyorder=1, deriv=1)
    level, slope = (np.interp(times, breathing.times, y) for y in (breathing.values, slopes))
    fullness = np.searchsorted(levels, level, "right") / len(levels)
    return np.pi + np.pi * np.copysign(fullness, slope)


def depth(breathing: Trace, window_s: float = 6.0) -> np.ndarray:
    """The trace's running SD, which is the respiration volume of Chang et al. (2009)."""
    mean, square = (_running_mean(breathing.values**n, window_s * RATE_HZ) for n in (1, 2))
    return np.sqrt(np.maximum(square - mean**2, 0))


def _running_mean(values: np.ndarray, samples: float) -> np.ndarray:
    from scipy.ndimage import uniform_filter1d

    return uniform_filter1d(values.astype(float), round(samples) | 1, mode="mirror")


def belt_faults(belt: Trace, breathing: Trace, run_s: tuple[float, float]) -> list[Fault]:
    """The stretches in which the belt is saturated, slack or records something else."""
    at_limit = (belt.values == belt.values.max()) | (belt.values == belt.values.min())
    crowded = _running_mean(at_limit, CLIPPED_WINDOW_S * belt.rate_hz) > CLIPPED_SHARE
    faults = belt.faults_where(crowded, 0, "is clipped")

    # Without the slow part, which goes on settling after a belt has come loose.
    breaths = replace(breathing, values=breathing.band(0.08, 2))
    depths = depth(breaths)
    still = depths < STILL_DEPTH * np.quantile(depths, 0.9)
    faults += breathing.faults_where(still, STILL_S, "shows no breathing")

    usable = breaths.values[~within(faults, breaths.times)]
    per_minute = 30 * RATE_HZ * np.count_nonzero(np.diff(usable > 0)) / max(len(usable), 1)
    if len(usable) and not BREATHS_PER_MINUTE[0] <= per_minute <= BREATHS_PER_MINUTE[1]:
        faults.append(Fault(*run_s, f"gives an implausible {per_minute:.0f} breaths a minute"))
    return faults
