"""Physiological regressors."""

from typing import Literal

from pydantic import Field

from socialrl.config.base import Fraction, Section


class Physio(Section):
    """RETROICOR from cardiac and breathing recordings."""

    cardiac_order: int = Field(default=3, ge=0, le=10)
    """Harmonics of the cardiac phase. Each gives two columns."""
    respiratory_order: int = Field(default=4, ge=0, le=10)
    """Harmonics of the breathing phase. Each gives two columns."""
    interaction_order: int = Field(default=1, ge=0, le=10)
    """Harmonics of the sum and the difference of the two phases. Each gives four columns."""
    heart_rate: bool = False
    """Adds the heart rate, convolved with the cardiac response function."""
    respiration_volume: bool = False
    """Adds the depth of breathing, convolved with the respiration response function."""
    alignment: Literal["checked", "start_time", "first_trigger", "last_trigger"] = "checked"
    """Where the run lies in a recording. `checked` takes `StartTime` and requires any triggers
    to agree; `start_time` ignores triggers; `first_trigger` and `last_trigger` take that trigger
    as the first or last stored volume."""
    bad_recordings: Literal["error", "skip_scans", "skip_signal"] = "error"
    """For a signal that is absent, short, flat, clipped or implausible. `skip_scans` leaves the
    affected scans uncorrected; `skip_signal` leaves its regressors out of that run. The report
    lists each case."""
    max_gap_seconds: float = Field(default=1.0, ge=0)
    """Missing samples are interpolated over gaps up to this length."""
    min_bpm: float = Field(default=35, gt=0)
    """A lower heart rate, sustained over several beats, is implausible."""
    max_bpm: float = Field(default=150, gt=0)
    """A higher heart rate, sustained over several beats, is implausible."""
    max_repaired_beats: Fraction = 0.05
    """The largest share of a run's beats that may be interpolated or removed as spurious."""
