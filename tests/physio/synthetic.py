"""Recordings with known beats and breaths."""

import gzip
import json

import numpy as np
import pandas as pd

TR, N_SCANS = 2.0, 100
TIMES = np.arange(N_SCANS) * TR + 1
QRS = [(-0.16, 0.025, 0.1), (-0.03, 0.01, -0.12), (0, 0.01, 1), (0.03, 0.01, -0.2)]
WAVES = {
    "ecg": [*QRS, (0.25, 0.045, 0.25)],
    "ecg_in_scanner": [*QRS, (0.25, 0.05, 1.2)],  # the field lifts the T wave above the R wave
    "pulse": [(0, 0.09, 1), (0.3, 0.08, 0.3)],
}


def beat_times(bpm=65, seed=0):
    return -70 + np.cumsum(60 / bpm * np.random.default_rng(seed).lognormal(0, 0.04, 1200))


def body(start=-10.0, stop=210.0, rate=100, wave="ecg", beats=None):
    """Indexed by time on the scans' clock. Any window of it shows the same body."""
    time = start + np.arange(round((stop - start) * rate)) / rate
    beats = beat_times() if beats is None else beats
    later = np.searchsorted(beats, time)
    cardiac = sum(
        height * np.exp(-0.5 * ((time - beats[index] - delay) / width) ** 2)
        for delay, width, height in WAVES[wave]
        for index in (later - 1, later)
    )
    belt = np.sin(1.5 * time + np.sin(time / 7)) * (1 + 0.2 * np.sin(time / 11))
    noise = np.random.default_rng(1).normal(0, 0.01, (2, len(time)))
    return pd.DataFrame({"cardiac": cardiac + noise[0], "respiratory": belt + noise[1]}, index=time)


def with_triggers(samples, onsets):
    trigger = np.zeros(len(samples))
    trigger[np.searchsorted(samples.index, np.asarray(onsets) - 1e-9)] = 5
    return samples.assign(trigger=trigger)


def write(folder, samples, label="", **sidecar):
    stem = f"sub-01_task-x{label and '_recording-'}{label}_physio"
    path = folder / f"{stem}.tsv.gz"
    text = samples.to_csv(sep="\t", header=False, index=False, na_rep="n/a", float_format="%.4f")
    path.write_bytes(gzip.compress(text.encode(), 1))
    described = {
        "SamplingFrequency": round(1 / np.diff(samples.index).mean(), 6),
        "StartTime": samples.index[0],
        "Columns": list(samples),
    }
    (folder / f"{stem}.json").write_text(json.dumps(described | sidecar))
    return path


def angle_error(a, b):
    return np.abs(np.angle(np.exp(1j * (np.asarray(a) - np.asarray(b)))))


def phase(regressors, signal):
    return np.arctan2(regressors[f"{signal}_sin1"], regressors[f"{signal}_cos1"]).to_numpy()


def cardiac_error(regressors, beats=None):
    beats = beat_times() if beats is None else beats
    truth = 2 * np.pi * np.interp(TIMES, beats, np.arange(len(beats)))
    return angle_error(phase(regressors, "cardiac"), truth)
