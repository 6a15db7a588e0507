"""What can be checked before any signal is processed."""

from collections.abc import Sequence
from pathlib import Path

from socialrl.config.physio import Physio
from socialrl.errors import UserError
from socialrl.physio.recordings import Recording, count_rows, describe, source_of

REMEDY = (
    "Repair the recording, list the run under `exclude.runs`, or set `physio.bad_recordings` "
    "to `skip_scans` or `skip_signal`."
)
# A recording need only reach the sampling times of the first and last scans, which lie within
# a TR of the run's ends. Those times are checked exactly when the regressors are made.
SLACK_S = 3.0
HEAD_BYTES = 2000  # enough rows to show a header, a wrong separator or a missing column


def needed_signals(settings: Physio) -> list[str]:
    uses = {
        "cardiac": settings.cardiac_order or settings.heart_rate,
        "respiratory": settings.respiratory_order or settings.respiration_volume,
    }
    return [signal for signal, used in uses.items() if used or settings.interaction_order]


def absent(signal: str, recordings: Sequence[Recording]) -> str:
    files = ", ".join(str(recording.path) for recording in recordings) or "This run"
    return f"{files}: no recording has a `{signal}` column."


def absent_remedy(signal: str) -> str:
    return (
        f"If the study has none, set `physio.{signal}_order` and `physio.interaction_order` to 0. "
        f"Otherwise: {REMEDY}"
    )


def no_triggers(recording: Recording) -> str:
    return (
        f"{recording.path} has no triggers to align by. Add a `trigger` column, "
        "or remove `physio.alignment`."
    )


def problems(recordings: Sequence[Path], duration_s: float, settings: Physio) -> list[str]:
    """Faults in one run's sidecars and first rows, and recordings too short for it."""
    strict = settings.bad_recordings == "error"
    found = []
    try:
        described = [describe(Path(path)) for path in recordings]
        sources = {signal: source_of(signal, described) for signal in needed_signals(settings)}
        for signal, source in sources.items():
            if strict and source is None:
                found.append(f"{absent(signal, described)} {absent_remedy(signal)}")
        for recording in described:
            if recording in sources.values():
                text = recording.text()
                recording.parse(text[: text.find(b"\n", HEAD_BYTES) + 1].rstrip() or text)
                if strict:
                    found += _coverage_problems(recording, text, duration_s, settings.alignment)
        has_triggers = any("trigger" in recording.columns for recording in described)
        if described and settings.alignment.endswith("trigger") and not has_triggers:
            found.append(no_triggers(described[0]))
    except UserError as error:
        found += error.problems
    return found


def _coverage_problems(
    recording: Recording, text: bytes, duration_s: float, alignment: str
) -> list[str]:
    length_s = count_rows(text) / recording.rate_hz
    start_s = 0 if alignment.endswith("trigger") else recording.start_s
    if start_s <= SLACK_S and start_s + length_s >= duration_s - SLACK_S:
        return []
    return [
        f"{recording.path} covers {start_s:.1f} to {start_s + length_s:.1f} s of a run that lasts "
        f"from 0 to {duration_s:.1f} s. Check StartTime and SamplingFrequency. {REMEDY}"
    ]
