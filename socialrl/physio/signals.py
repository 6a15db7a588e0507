"""From one raw signal to its phase at each scan, its slow regressor and its traces for QC."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from socialrl.config.physio import Physio
from socialrl.physio import beats, breathing
from socialrl.physio.terms import slow_term
from socialrl.physio.traces import Fault, Trace, within

MARGIN_S = 30.0  # kept on each side of the run, for the filters to settle
MIN_USABLE = 0.5  # of the scans; a signal that fails in more is not worth its columns
QC_RATE_HZ = 4


@dataclass
class Signal:
    """`phase` is None if the signal is of no use, and NaN at scans that lie in a fault."""

    faults: list[Fault]
    phase: np.ndarray | None = None
    slow: dict[str, np.ndarray] = field(default_factory=dict)
    qc: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)


def process(name: str, raw: Trace, times: np.ndarray, tr: float, settings: Physio) -> Signal:
    """Checks and processes the `cardiac` or the `respiratory` signal."""
    run_s = (0.0, max(len(times) * tr, times[-1]))
    trace = raw.between(-MARGIN_S, run_s[1] + MARGIN_S)
    missing = np.isnan(trace.values)
    faults = _uncovered(raw, run_s)
    faults += trace.faults_where(missing, settings.max_gap_seconds, "is missing")
    faults += trace.flat_faults(beats.FLAT_S if name == "cardiac" else breathing.FLAT_S)
    if np.sum(~missing) < 5 * trace.rate_hz:
        return Signal([Fault(*run_s, "has under 5 s of samples")])
    if _mostly_lost(faults, times):
        return Signal(_at_scans(faults, times))

    analyse = _cardiac if name == "cardiac" else _respiratory
    signal = analyse(trace.filled(), faults, times, run_s, settings)
    signal.faults = _at_scans(signal.faults, times)
    if signal.phase is not None:
        signal.phase[within(signal.faults, times)] = np.nan
    if missing.any():
        signal.notes.append(f"{missing.sum()} missing {name} samples were interpolated.")
    return signal


def _uncovered(trace: Trace, run_s: tuple[float, float]) -> list[Fault]:
    sample_s = 1 / trace.rate_hz
    end_s = trace.start_s + len(trace.values) * sample_s
    spans = [(run_s[0], trace.start_s - 2 * sample_s), (end_s + sample_s, run_s[1])]
    return [Fault(start, stop, "was not recorded") for start, stop in spans if stop > start]


def _mostly_lost(faults: list[Fault], times: np.ndarray) -> bool:
    return bool(within(faults, times).mean() > 1 - MIN_USABLE)


def _at_scans(faults: list[Fault], times: np.ndarray) -> list[Fault]:
    """Those that reach into the scanning. Where several overlap, the first cause found is told."""
    told = np.zeros(len(times), dtype=bool)
    kept = []
    for fault in faults:
        affected = within([fault], times)
        if (affected & ~told).any():
            kept.append(fault)
            told |= affected
    return kept


def _cardiac(
    trace: Trace, faults: list[Fault], times: np.ndarray, run_s: tuple[float, float], rules: Physio
) -> Signal:
    found = beats.find_beats(trace)
    doubts = beats.beat_faults(trace, found, run_s, rules)
    brief = [fault for fault in doubts if _is_brief_movement(fault, times)]
    if within(brief, times).mean() > rules.max_repaired_beats:
        brief = []
    faults = faults + [fault for fault in doubts if fault not in brief]
    table = pd.DataFrame({"time": found.times, "interpolated": found.interpolated})
    table["bpm"] = 60 / table["time"].diff()
    signal = Signal(faults, qc=table[table["time"].between(*run_s)].reset_index(drop=True))
    if _mostly_lost(faults, times):
        return signal

    signal.phase = beats.cardiac_phase(found.times, times)
    if repairs := np.sum((found.repairs >= run_s[0]) & (found.repairs <= run_s[1])):
        signal.notes.append(f"{repairs} missed or spurious beats were repaired.")
    signal.notes += [
        f"The cardiac signal {f}; its beats are kept." for f in _at_scans(brief, times)
    ]
    if rules.heart_rate:
        # The mean rate over 6 s (Chang et al. 2009), from the count of beats.
        at = np.arange(found.times[0] + 3, found.times[-1] - 3, 0.5)
        count = np.arange(len(found.times))
        rate = np.interp(at + 3, found.times, count) - np.interp(at - 3, found.times, count)
        signal.slow["heart_rate"] = _slow_term("heart_rate", at, rate, faults, times)
    return signal


def _is_brief_movement(fault: Fault, times: np.ndarray) -> bool:
    scanned_s = min(fault.stop_s, times[-1]) - max(fault.start_s, times[0])
    return fault.what == beats.MISSHAPEN and scanned_s < beats.MOVEMENT_S


def _respiratory(
    belt: Trace, faults: list[Fault], times: np.ndarray, run_s: tuple[float, float], rules: Physio
) -> Signal:
    trace = breathing.clean(belt)
    faults = faults + breathing.belt_faults(belt, trace, run_s)
    run = trace.between(*run_s)
    table = pd.DataFrame({"time": run.times, "amplitude": run.values / np.abs(run.values).max()})
    every = round(breathing.RATE_HZ / QC_RATE_HZ)
    signal = Signal(faults, qc=table[::every].reset_index(drop=True))
    if _mostly_lost(faults, times):
        return signal

    signal.phase = breathing.respiratory_phase(trace, times, run_s, faults)
    if rules.respiration_volume:
        name = "respiration_volume"
        signal.slow[name] = _slow_term(name, trace.times, breathing.depth(trace), faults, times)
    return signal


def _slow_term(
    name: str, at: np.ndarray, values: np.ndarray, faults: list[Fault], times: np.ndarray
) -> np.ndarray:
    """Bridges the faults, and the 3 s around them that a running window would take in."""
    usable = ~(within(faults, at - 3) | within(faults, at) | within(faults, at + 3))
    return slow_term(name, at[usable], values[usable], times)
