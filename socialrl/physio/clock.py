"""Places a recording on the scans' clock, whose zero is the start of the first stored volume."""

from dataclasses import dataclass

import numpy as np

from socialrl.errors import UserError
from socialrl.physio.recordings import Recording

TOLERANCE_S = 0.1
MAX_DRIFT = 0.01  # a logger's clock is never this far out, so the TR or the rate must be wrong
REMEDY = (
    "Correct the sidecar, or set `physio.alignment` to `first_trigger`, `last_trigger` (if the "
    "triggers include dummy scans) or `start_time` (to ignore the triggers)."
)


@dataclass(frozen=True)
class Clock:
    """Scan time t lies at `offset_s + pace * t` on the clock that the sidecar declares."""

    offset_s: float = 0.0
    pace: float = 1.0
    note: str | None = None


def trigger_times(recording: Recording, trigger: np.ndarray) -> np.ndarray:
    """The rising edges of a trigger column, on the sidecar's clock."""
    level = np.nan_to_num(trigger, nan=np.fmin.reduce(trigger))
    high = level > (level.min() + level.max()) / 2
    edges = np.flatnonzero(np.diff(high.astype(np.int8), prepend=0) > 0)
    return recording.start_s + edges / recording.rate_hz


def align(
    recording: Recording, trigger: np.ndarray, n_scans: int, tr: float, alignment: str
) -> Clock | None:
    """The clock that the triggers (one per volume or per slice) give; None if there are none."""
    triggers = trigger_times(recording, trigger)
    if len(triggers) < 2:
        if len(triggers) == 1 and alignment == "first_trigger":
            return Clock(triggers[0], note=_moved(recording, triggers[0], alignment))
        return None
    tolerance = min(TOLERANCE_S, tr / 5) + 1 / recording.rate_hz
    steps = np.diff(triggers)
    whole = steps[np.abs(steps - tr) < tolerance]
    per_volume = len(whole) > len(steps) / 2
    period = whole.mean() if per_volume else tr

    if alignment == "last_trigger":
        last_volume = triggers[triggers > triggers[-1] - period + np.median(steps) / 2]
        offset = np.append(last_volume, triggers[-1])[0] - (n_scans - 1) * period
    else:
        offset = triggers[0] if alignment == "first_trigger" else 0.0

    onsets = offset + np.arange(n_scans) * period
    nearest = triggers[np.searchsorted((triggers[1:] + triggers[:-1]) / 2, onsets)]
    found = np.abs(nearest - onsets) <= tolerance
    # A volume at or beyond the recording's edge can leave no trigger. Coverage is checked later.
    end_s = recording.start_s + len(trigger) / recording.rate_hz
    agrees = found | (onsets < recording.start_s + tolerance) | (onsets > end_s - tolerance)
    drifts = abs(period / tr - 1) > MAX_DRIFT + 1 / (recording.rate_hz * tr * max(len(whole), 1))
    if drifts or agrees.mean() < 0.9 or not (agrees[0] and agrees[-1] and found.any()):
        claim = "StartTime" if alignment == "checked" else f"`alignment: {alignment}`"
        raise UserError(
            f"{recording.path}: the triggers contradict {claim}, by which {n_scans} volumes start "
            f"every {tr:g} s from {offset:.2f} to {offset + (n_scans - 1) * tr:.2f} s. There are "
            f"{len(triggers)} triggers, every {np.median(steps):.3f} s from {triggers[0]:.2f} to "
            f"{triggers[-1]:.2f} s. {REMEDY}"
        )

    pace = 1.0
    if per_volume and found.sum() > 2:
        # Over half an hour, a clock that is out by 0.01% loses a fifth of a heartbeat.
        pace, offset = np.polyfit(np.flatnonzero(found) * tr, nearest[found], 1)
    if alignment != "checked":
        return Clock(offset, pace, _moved(recording, offset, alignment))
    return Clock(offset, pace, _surplus(recording, triggers, onsets[-1], tr))


def _moved(recording: Recording, offset_s: float, alignment: str) -> str:
    return (
        f"{recording.path.name}: aligned by `{alignment}`, which puts the first volume "
        f"{offset_s:+.2f} s from where StartTime does."
    )


def _surplus(recording: Recording, triggers: np.ndarray, last_s: float, tr: float) -> str | None:
    """A scanner may send one trigger after the last volume. More suggest that volumes were cut."""
    if not np.any(np.abs(triggers - last_s - 2 * tr) < tr / 2):
        return None
    return (
        f"{recording.path.name}: the triggers go on after the last volume. If volumes were cut "
        "from the start of the run, StartTime must allow for them."
    )
