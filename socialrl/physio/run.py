"""All the physiological regressors of one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from socialrl.config.physio import Physio
from socialrl.errors import UserError
from socialrl.physio.checks import REMEDY, absent, absent_remedy, needed_signals, no_triggers
from socialrl.physio.clock import Clock, align
from socialrl.physio.recordings import Recording, describe, source_of
from socialrl.physio.signals import Signal, process
from socialrl.physio.terms import fourier_terms
from socialrl.physio.traces import Trace

FAULTS_NAMED = 5


@dataclass(frozen=True)
class Physiology:
    """Times are seconds from the start of the first stored volume."""

    regressors: pd.DataFrame
    """A row per scan. The columns of a skipped signal are absent."""
    beats: pd.DataFrame
    """A row per heartbeat: time, interpolated, bpm."""
    breathing: pd.DataFrame
    """The filtered belt at 4 Hz: time, amplitude (-1 to 1)."""
    faults: pd.DataFrame
    """The unusable stretches that the config let pass: signal, start, stop, fault."""
    notes: list[str]
    """Every repair, realignment and fallback, in sentences."""


def retroicor(
    recording_path: str | Path | Sequence[str | Path],
    times: ArrayLike,
    settings: Physio | None = None,
) -> pd.DataFrame:
    """The regressors for a run whose scans, all of them, are sampled at `times` (seconds)."""
    paths = [recording_path] if isinstance(recording_path, str | Path) else recording_path
    times = _ascending(times)
    tr = float(np.median(np.diff(times)))
    return regressors([Path(path) for path in paths], times, tr, settings or Physio()).regressors


def regressors(
    recordings: Sequence[Path], times: ArrayLike, tr: float, settings: Physio
) -> Physiology:
    """The regressors and QC traces from a run's recordings: one file, or one per signal."""
    times = _ascending(times)
    described = [describe(Path(path)) for path in sorted(recordings)]
    sources = {name: source_of(name, described) for name in needed_signals(settings)}
    samples = {
        recording.path: recording.samples()
        for recording in described
        if recording in sources.values() or "trigger" in recording.columns
    }
    n_cut = max(int(times[0] // tr), 0)  # volumes that preprocessing removed still have triggers
    clocks = _clocks(described, samples, n_cut + len(times), tr, settings.alignment)
    notes = [clock.note for clock in clocks.values() if clock.note]
    errors, signals = [], {}
    for name, source in sources.items():
        if source is None:
            errors.append(f"{absent(name, described)} {absent_remedy(name)}")
            notes.append(f"There is no {name} recording, so its regressors are left out.")
            continue
        # A file without triggers shares the clock of one that has them.
        clock = clocks.get(source.path) or next(iter(clocks.values()), Clock())
        start_s = (source.start_s - clock.offset_s) / clock.pace
        raw = Trace(samples[source.path][name], source.rate_hz * clock.pace, start_s)
        signal = signals[name] = process(name, raw, times, tr, settings)
        notes += signal.notes
        if signal.faults:
            errors.append(f"{source.path}: {_tell(name, signal)} {REMEDY}")
            notes.append(f"{source.path.name}: {_tell(name, signal)} {_outcome(signal, settings)}")
    if errors and settings.bad_recordings == "error":
        raise UserError(*errors)

    faults = [(name, f.start_s, f.stop_s, f.what) for name, s in signals.items() for f in s.faults]
    qc = {name: signal.qc for name, signal in signals.items() if signal.qc is not None}
    table = _table(signals, len(times), settings)
    if 0 < table.shape[1] < len(table) and _is_rank_deficient(table):
        notes.append("Some regressors repeat others: the heart or breathing is locked to the TR.")
    return Physiology(
        table,
        qc.get("cardiac", pd.DataFrame(columns=["time", "interpolated", "bpm"])),
        qc.get("respiratory", pd.DataFrame(columns=["time", "amplitude"])),
        pd.DataFrame(faults, columns=["signal", "start", "stop", "fault"]),
        notes,
    )


def _ascending(times: ArrayLike) -> np.ndarray:
    times = np.asarray(times, dtype=float)
    is_series = times.ndim == 1 and len(times) > 1 and np.isfinite(times).all()
    if not (is_series and (np.diff(times) > 0).all()):
        raise UserError("`times` must be the ascending sampling times of two or more scans, in s.")
    return times


def _clocks(
    recordings: list[Recording],
    samples: dict[Path, dict[str, np.ndarray]],
    n_scans: int,
    tr: float,
    alignment: str,
) -> dict[Path, Clock]:
    """The clock of each recording that has triggers."""
    if alignment == "start_time":
        return {}
    clocks = {
        recording.path: clock
        for recording in recordings
        if "trigger" in recording.columns
        and (clock := align(recording, samples[recording.path]["trigger"], n_scans, tr, alignment))
    }
    if recordings and not clocks and alignment != "checked":
        raise UserError(no_triggers(recordings[0]))
    return clocks


def _tell(name: str, signal: Signal) -> str:
    told = [str(f) for f in signal.faults]
    if len(told) > FAULTS_NAMED:
        told[FAULTS_NAMED:] = [f"fails in {len(told) - FAULTS_NAMED} more stretches"]
    return f"the {name} signal {', and '.join(told)}."


def _is_used(signal: Signal, settings: Physio) -> bool:
    return not (
        signal.phase is None or (signal.faults and settings.bad_recordings == "skip_signal")
    )


def _outcome(signal: Signal, settings: Physio) -> str:
    if not _is_used(signal, settings):
        return "Its regressors are left out of this run."
    return f"{np.sum(pd.isna(signal.phase))} scans are left uncorrected for it."


def _table(signals: dict[str, Signal], n_scans: int, settings: Physio) -> pd.DataFrame:
    used = {name: signal for name, signal in signals.items() if _is_used(signal, settings)}
    columns = fourier_terms({name: np.asarray(s.phase) for name, s in used.items()}, settings)
    for signal in used.values():
        columns |= signal.slow
    table = pd.DataFrame(columns, index=range(n_scans))
    # At its mean, a column neither corrects a scan nor lets that scan pull on its coefficient.
    return table.fillna(table.mean())


def _is_rank_deficient(table: pd.DataFrame) -> bool:
    return np.linalg.matrix_rank(table - table.mean(), tol=1e-6) < table.shape[1]
