"""A heart and lungs: their recordings, and their phases at the scans."""

from dataclasses import dataclass

import numpy as np

SAMPLING_HZ = 200
LEAD_SECONDS = 8.0
"""The recording starts this long before the run, and ends as long after it."""


@dataclass(frozen=True)
class Body:
    recording: np.ndarray
    """Samples x (ECG, belt)."""
    cardiac_phase: np.ndarray
    breathing: np.ndarray
    """Both at the scans."""


def simulate_body(scan_times: np.ndarray, duration_s: float, rng: np.random.Generator) -> Body:
    time = np.arange(-LEAD_SECONDS, duration_s + LEAD_SECONDS, 1 / SAMPLING_HZ)
    beats, heart = _cycles(time, period_s=60 / rng.uniform(58, 80), spread=0.04, rng=rng)
    _, lungs = _cycles(time, period_s=rng.uniform(3.3, 4.6), spread=0.12, rng=rng)
    since_beat = time - beats[np.round(heart).astype(int)]
    # The P, Q, R, S and T waves: delay and width in seconds, and height.
    waves = [
        (-0.16, 0.025, 0.1),
        (-0.03, 0.01, -0.12),
        (0, 0.01, 1),
        (0.03, 0.01, -0.2),
        (0.24, 0.045, 0.25),
    ]
    ecg = sum(
        height * np.exp(-0.5 * ((since_beat - delay) / width) ** 2)
        for delay, width, height in waves
    )
    belt = -np.cos(2 * np.pi * lungs) * (1 + 0.15 * np.sin(time / 11))
    recording = np.column_stack([ecg, belt]) + rng.normal(0, 0.01, (len(time), 2))
    return Body(
        recording, 2 * np.pi * np.interp(scan_times, time, heart), np.interp(scan_times, time, belt)
    )


def _cycles(
    time: np.ndarray, period_s: float, spread: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The starts of irregular cycles, and the count of cycles gone by at each time."""
    count = int(1.5 * (time[-1] - time[0]) / period_s) + 5
    starts = time[0] - 2 * period_s + np.cumsum(period_s * rng.lognormal(0, spread, count))
    return starts, np.interp(time, starts, np.arange(count))
