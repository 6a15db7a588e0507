"""One signal on the scans' clock, and the stretches in which it cannot be used."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Fault:
    """A stretch, in seconds on the scans' clock. `what` completes "the signal ..."."""

    start_s: float
    stop_s: float
    what: str

    def __str__(self) -> str:
        return f"{self.what} from {self.start_s:.1f} to {self.stop_s:.1f} s"


@dataclass(frozen=True)
class Trace:
    values: np.ndarray
    rate_hz: float
    start_s: float

    @property
    def times(self) -> np.ndarray:
        return self.start_s + np.arange(len(self.values)) / self.rate_hz

    def between(self, start_s: float, stop_s: float) -> "Trace":
        first, last = (max(0, round((t - self.start_s) * self.rate_hz)) for t in (start_s, stop_s))
        return Trace(self.values[first:last], self.rate_hz, self.start_s + first / self.rate_hz)

    def faults_where(self, bad: np.ndarray, longer_than_s: float, what: str) -> list[Fault]:
        spans = stretches(bad) / self.rate_hz + self.start_s
        long = spans[np.diff(spans)[:, 0] > longer_than_s]
        return [Fault(start, stop, what) for start, stop in long]

    def flat_faults(self, longer_than_s: float) -> list[Fault]:
        return self.faults_where(np.diff(self.values) == 0, longer_than_s, "is flat")

    def filled(self) -> "Trace":
        """With straight lines across missing samples."""
        missing = np.isnan(self.values)
        if not missing.any():
            return self
        index = np.arange(len(missing))
        return replace(self, values=np.interp(index, index[~missing], self.values[~missing]))

    def band(self, low_hz: float, high_hz: float) -> np.ndarray:
        """The values through a second-order Butterworth band-pass, run both ways for no delay."""
        from scipy import signal

        edges = [low_hz, min(high_hz, 0.45 * self.rate_hz)]
        sections = signal.butter(2, edges, "bandpass", fs=self.rate_hz, output="sos")
        padding = min(len(self.values) - 1, round(3 * self.rate_hz / low_hz))
        return signal.sosfiltfilt(sections, self.values, padtype="even", padlen=padding)


def stretches(mask: np.ndarray) -> np.ndarray:
    """A row for each run of True: its first index, and the index after its last."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def within(faults: list[Fault], times: np.ndarray) -> np.ndarray:
    """Which of the ascending `times` lie in a fault."""
    inside = np.zeros(len(times), dtype=bool)
    for fault in faults:
        inside[times.searchsorted(fault.start_s) : times.searchsorted(fault.stop_s, "right")] = True
    return inside
