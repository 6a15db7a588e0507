"""Heartbeats from an ECG or a pulse oximeter, checked interval by interval."""

from dataclasses import dataclass

import numpy as np

from socialrl.config.physio import Physio
from socialrl.physio.traces import Fault, Trace, stretches, within

# An interval is compared with the median of its neighbours. Breathing alone moves it by a third.
NEIGHBOURS = 11
SPURIOUS_BELOW = 1.3  # two intervals that add up to less than this enclose a false beat
MISSED_ABOVE = 1.65
LONGEST_REPAIR = 3.5  # up to two beats in a row are interpolated
MIN_LIKENESS = 0.7  # correlation with the average beat; peaks in filtered noise stay under it
FLAT_S = 2.0
MOVEMENT_S = 6.0  # a wave that is misshapen for less than this is noted, and its beats are kept
MISSHAPEN = "does not look like heartbeats"


@dataclass(frozen=True)
class Beats:
    times: np.ndarray
    """Seconds, after repair."""
    interpolated: np.ndarray
    """Which of `times` were not detected."""
    removed: np.ndarray
    """The times of detections that were taken as spurious."""

    @property
    def repairs(self) -> np.ndarray:
        return np.sort(np.concatenate([self.times[self.interpolated], self.removed]))


def find_beats(trace: Trace) -> Beats:
    """By the detector that suits the waveform, unless the other needs far fewer repairs.

    BIDS does not say which sensor was used, and a scanner may smooth an ECG into a pulse's shape.
    """
    spiky = trace.band(8, 25).var() > 0.05 * trace.band(0.5, 8).var()
    first, second = (_r_peaks, _pulse_peaks) if spiky else (_pulse_peaks, _r_peaks)
    likely = repair(trace.start_s + first(trace) / trace.rate_hz)
    if _repaired_share(likely) < 0.01:
        return likely
    other = repair(trace.start_s + second(trace) / trace.rate_hz)
    return other if _repaired_share(other) < _repaired_share(likely) / 2 else likely


def _repaired_share(beats: Beats) -> float:
    return len(beats.repairs) / len(beats.times) if len(beats.times) > NEIGHBOURS else np.inf


def _r_peaks(trace: Trace) -> np.ndarray:
    """Pan & Tompkins (1985), moved to the tip of the QRS complex, whichever way that points."""
    import neurokit2

    qrs = _limit_artefacts(trace.band(5, 15), trace.rate_hz)
    found = neurokit2.ecg_findpeaks(qrs, trace.rate_hz, method="pantompkins1985")["ECG_R_Peaks"]
    if not len(found):
        return np.empty(0)
    around = _windows(found, -0.15, 0.1, trace)
    sharp = trace.band(3, 30)[around]
    upright = np.median(sharp.max(axis=1)) >= 0.8 * np.median(-sharp.min(axis=1))
    tips = (sharp if upright else -sharp).argmax(axis=1)
    return np.unique(around[np.arange(len(found)), tips])


def _pulse_peaks(trace: Trace) -> np.ndarray:
    """Systolic peaks by Elgendi et al. (2013)."""
    import neurokit2

    wave = _limit_artefacts(trace.band(0.5, 8), trace.rate_hz)
    try:
        return neurokit2.ppg_findpeaks(wave, trace.rate_hz, method="elgendi")["PPG_Peaks"]
    except IndexError:  # NeuroKit2's answer to a signal without a single wave
        return np.empty(0)


def _limit_artefacts(values: np.ndarray, rate_hz: float) -> np.ndarray:
    """Compresses spikes, one of which would lift a detector's threshold above every later beat."""
    heights = np.maximum.reduceat(np.abs(values), np.arange(0, len(values), round(2 * rate_hz)))
    limit = 2 * np.quantile(heights, 0.75)
    return np.tanh(values / limit) if limit > 0 else values


def _windows(centres: np.ndarray, start_s: float, stop_s: float, trace: Trace) -> np.ndarray:
    """A row of sample indices around each centre, at most about 500 per second."""
    step = max(1, int(trace.rate_hz // 500))
    lags = np.arange(round(start_s * trace.rate_hz), round(stop_s * trace.rate_hz) + 1, step)
    return np.clip(centres[:, None] + lags, 0, len(trace.values) - 1)


def _running_median(values: np.ndarray) -> np.ndarray:
    from scipy.ndimage import median_filter

    return median_filter(values, NEIGHBOURS, mode="mirror")


def repair(detected: np.ndarray) -> Beats:
    """Removes false beats and interpolates missed ones. No beat is moved: early ones are real."""
    if len(detected) < 3:
        return Beats(detected, np.zeros(len(detected), dtype=bool), np.empty(0))
    usual = _running_median(np.diff(detected))
    merged = (detected[2:] - detected[:-2]) / usual[1:]
    keep = np.ones(len(detected), dtype=bool)
    candidates = np.flatnonzero(merged < SPURIOUS_BELOW)
    for before in candidates[np.argsort(np.abs(merged[candidates] - 1), kind="stable")]:
        if keep[before] and keep[before + 2]:
            keep[before + 1] = False
    kept = detected[keep]

    ratios = np.diff(kept) / _running_median(np.diff(kept))
    parts = np.where((ratios > MISSED_ABOVE) & (ratios < LONGEST_REPAIR), np.rint(ratios), 1)
    positions = np.append(0, parts.cumsum())
    every = np.arange(positions[-1] + 1)
    times = np.interp(every, positions, kept)
    return Beats(times, ~np.isin(every, positions), detected[~keep])


def beat_faults(
    trace: Trace, beats: Beats, run_s: tuple[float, float], rules: Physio
) -> list[Fault]:
    """The stretches in which the beats cannot be trusted."""
    times = beats.times
    if len(times) < 3:
        return [Fault(*run_s, "has no detectable beats")]
    intervals = np.diff(times)
    usual = _running_median(intervals)
    unlike = _running_median(_likeness(trace, times)) < MIN_LIKENESS
    symptoms = {
        "has no beats": intervals >= LONGEST_REPAIR * usual,
        f"gives a heart rate under {rules.min_bpm:g} bpm": 60 / usual < rules.min_bpm,
        f"gives a heart rate over {rules.max_bpm:g} bpm": 60 / usual > rules.max_bpm,
        "loses every other beat": usual > 1.8 * np.median(intervals),
        MISSHAPEN: unlike[:-1] | unlike[1:],
    }
    faults = [
        Fault(times[first], times[last], what)
        for what, bad in symptoms.items()
        for first, last in stretches(bad)
    ]
    if times[0] - run_s[0] > LONGEST_REPAIR * usual[0]:
        faults.append(Fault(run_s[0], times[0], "has no beats"))
    if run_s[1] - times[-1] > LONGEST_REPAIR * usual[-1]:
        faults.append(Fault(times[-1], run_s[1], "has no beats"))

    elsewhere = [*faults, Fault(-np.inf, run_s[0], ""), Fault(run_s[1], np.inf, "")]
    repairs = beats.repairs[~within(elsewhere, beats.repairs)]
    count = np.sum(~within(elsewhere, times))
    if len(repairs) > max(1, rules.max_repaired_beats * count):
        what = f"has {len(repairs)} missed or spurious beats among {count}"
        faults.append(Fault(repairs[0], repairs[-1], what))
    return faults


def _likeness(trace: Trace, times: np.ndarray) -> np.ndarray:
    """Each beat's correlation with the median beat."""
    centres = np.rint((times - trace.start_s) * trace.rate_hz).astype(int)
    half_s = np.median(np.diff(times)) / 2
    shapes = trace.band(0.5, 15)[_windows(centres, -half_s, half_s, trace)]
    shapes -= shapes.mean(axis=1, keepdims=True)
    shapes /= np.maximum(np.linalg.norm(shapes, axis=1, keepdims=True), np.finfo(float).tiny)
    typical = np.median(shapes, axis=0)
    return shapes @ typical / max(np.linalg.norm(typical), np.finfo(float).tiny)


def cardiac_phase(beats: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Radians from 0 at one beat to 2 pi at the next (Glover et al. 2000).

    Before the first beat and after the last, the nearest interval is taken to repeat.
    """
    previous = np.clip(np.searchsorted(beats, times, "right") - 1, 0, len(beats) - 2)
    return 2 * np.pi * ((times - beats[previous]) / np.diff(beats)[previous] % 1)
