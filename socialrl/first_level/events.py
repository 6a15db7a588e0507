"""From a run's table of events to the onsets, durations and modulators of one kind of event."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from socialrl.config.first_level import Event, FirstLevel
from socialrl.errors import UserError
from socialrl.first_level.confounds import Confounds
from socialrl.first_level.names import level_name
from socialrl.tables import label_key, numbers, select_rows, unknown_column

RESPONSE_SECONDS = 32  # how long a response lasts, so how early an event can still matter
# Mistaken units are out by a factor of 60 or more, and no real design comes near these limits.
MAX_RUN_LENGTHS, MAX_OVERLAPS = 10, 5
MIN_SHARE_OF_RUN, MIN_PACE_SECONDS = 0.02, 0.5


@dataclass(frozen=True)
class RunInputs:
    """What one run's design is made from."""

    label: str
    events: pd.DataFrame
    tr: float
    n_scans: int
    start_time: float = 0.0
    """When the first scan was sampled, in s: the slice-timing reference."""
    confounds: Confounds | None = None
    physiology: pd.DataFrame | None = None
    """RETROICOR regressors, a row per scan."""

    @property
    def times(self) -> np.ndarray:
        return self.start_time + self.tr * np.arange(self.n_scans)


@dataclass
class Occurrences:
    """Each time that one kind of event happened in one run. Times are in s."""

    onsets: np.ndarray
    durations: np.ndarray
    missed: np.ndarray
    levels: np.ndarray
    """The level of `split_by` as it appears in names, or None."""
    cells: np.ndarray
    """Equal for the occurrences whose modulators are centred together."""
    response_times: np.ndarray | None = None
    modulators: dict[str, np.ndarray] = field(default_factory=dict)
    """NaN where an occurrence is not modulated."""


class _Rows:
    """Some rows of a run's events, and errors that point to the first faulty one."""

    def __init__(self, table: pd.DataFrame, name: str, label: str) -> None:
        self.table, self.name = table, name
        known = "source_file" in table and len(table)
        self.file = table["source_file"].iloc[0] if known else f"The events of {label}"
        self.kept = np.ones(len(table), bool)

    def keep(self, wanted: np.ndarray) -> None:
        self.kept[self.kept] = wanted

    def row_numbers(self) -> np.ndarray:
        return np.asarray(self.table.get("source_row", self.table.index))[self.kept]

    def meet(self, condition: str) -> np.ndarray:
        try:
            return select_rows(self.table, condition).to_numpy(bool)[self.kept]
        except UserError as error:
            raise UserError(f"{self.file}: {error}") from None

    def column(self, column: str) -> pd.Series:
        if column not in self.table:
            raise UserError(unknown_column(self.table, column, self.file))
        return self.table[column]

    def numbers(self, column: str) -> np.ndarray:
        cells = self.column(column)
        if cells.dtype.kind not in "iufb":
            text = cells[self.kept].set_axis(self.row_numbers()).to_frame()
            return numbers(text, column, self.file).to_numpy()
        values = cells.to_numpy(float, na_value=np.nan)[self.kept]
        self.refuse(np.isinf(values), column, "is infinite. Write a number")
        return values

    def labels(self, column: str) -> list:
        return [label_key(cell) for cell in self.column(column).to_numpy()[self.kept]]

    def refuse(self, faulty: np.ndarray, column: str, reason: str) -> None:
        if faulty.any():
            row = self.row_numbers()[faulty.argmax()]
            more = f" ({faulty.sum()} such rows)" if faulty.sum() > 1 else ""
            raise UserError(
                f"{self.file}, row {row}, column {column!r}: for event {self.name!r} the value "
                f"{reason}{more}."
            )


EMPTY = (
    "is missing. Mark missed trials with `missed`, or leave such rows out with a `where` "
    "like `{column} != 'n/a'`"
)


def occurrences(
    run: RunInputs, name: str, settings: FirstLevel, signals: Collection[str] = ()
) -> Occurrences:
    """Select and check the rows of one event.

    `signals` names the columns that a learning model made. Where one of them is undefined the
    trial counts as missed; any other missing value is an error.
    """
    event = settings.events[name]
    rows = _Rows(run.events, name, run.label)
    if run.events.empty:
        empty, absent = np.zeros(0), {m.column: np.zeros(0) for m in event.modulators}
        return Occurrences(empty, empty, empty > 0, empty.astype(object), empty, None, absent)
    if event.where:
        rows.keep(rows.meet(event.where))

    def seconds(column: str) -> np.ndarray:
        in_ms = event.units == "ms" and not (signals and column == "rt")
        return rows.numbers(column) / (1000 if in_ms else 1)

    onsets, length = seconds(event.onset), run.n_scans * run.tr
    never_shown = np.isnan(onsets) & _missed(rows, settings)
    rows.refuse(np.isnan(onsets) & ~never_shown, event.onset, EMPTY.format(column=event.onset))
    outside = (onsets < -RESPONSE_SECONDS) | (onsets > length + run.start_time)
    rows.refuse(
        onsets > MAX_RUN_LENGTHS * length,
        event.onset,
        f"lies far outside the run, which lasts {length:g} s. Check `units`, and that onsets "
        "count from the first stored volume",
    )
    if settings.events_outside_run == "error":
        rows.refuse(
            outside,
            event.onset,
            f"lies outside the run, which lasts {length:g} s. Check `units`, the TR, and that "
            "onsets count from the first stored volume. If the scan was cut short, set "
            "`first_level.events_outside_run: drop`",
        )
    rows.keep(~never_shown & ~outside)
    onsets = seconds(event.onset)

    missed, modulators = _modulators(rows, event, _missed(rows, settings), signals)
    levels = _levels(rows, event, missed)
    repeated = _first_equal(onsets.tolist(), levels, missed.tolist()) != np.arange(len(onsets))
    rows.refuse(
        repeated, event.onset, "repeats an earlier onset. Remove one row, or choose with `where`"
    )

    gaps = np.diff(np.unique(onsets))
    pace = np.median(gaps) if len(gaps) >= 3 else np.inf
    if pace < MIN_PACE_SECONDS and np.abs(onsets).max() < MIN_SHARE_OF_RUN * length:
        reason = f"puts all events into the first {onsets.max():.2g} of {length:g} s. Check `units`"
        rows.refuse(np.ones(len(onsets), bool), event.onset, reason)
    longest = max(MAX_OVERLAPS * pace, RESPONSE_SECONDS)

    def lengths(column: str) -> np.ndarray:
        values = seconds(column)
        rows.refuse(np.isnan(values) & ~missed, column, EMPTY.format(column=column))
        impossible = ((values < 0) | (values > length + RESPONSE_SECONDS)) & ~missed
        rows.refuse(impossible, column, "is negative or longer than the run. Check `units`")
        if not missed.all() and np.median(values[~missed]) > longest:
            reason = "makes each event last through many later ones. Check `units`"
            rows.refuse((values > longest) & ~missed, column, reason)
        return np.where(values >= 0, values, np.nan)

    if isinstance(event.duration, str):
        durations = lengths(event.duration)
    elif event.duration > longest:
        raise UserError(
            f"first_level.events.{name}.duration: {event.duration:g} s makes each event last "
            "through many later ones. Give it in seconds."
        )
    else:
        durations = np.full(len(onsets), event.duration)
    cells = _first_equal(levels, *map(rows.labels, event.centre_within))
    response_times = lengths(event.response_time) if event.response_time else None
    return Occurrences(onsets, durations, missed, levels, cells, response_times, modulators)


def _first_equal(*columns: Iterable) -> np.ndarray:
    """For each row, the position of the first row that equals it."""
    first: dict[tuple, int] = {}
    rows = enumerate(zip(*columns, strict=True))
    return np.array([first.setdefault(row, position) for position, row in rows], int)


def _missed(rows: _Rows, settings: FirstLevel) -> np.ndarray:
    missed = np.zeros(rows.kept.sum(), bool)
    if "missed" in rows.table:
        missed |= np.nan_to_num(rows.numbers("missed")) != 0
    return missed | rows.meet(settings.missed) if settings.missed else missed


def _modulators(
    rows: _Rows, event: Event, missed: np.ndarray, signals: Collection[str]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The missed trials, now with those that a model says nothing about, and the modulators."""
    of_a_trial = ~np.isnan(rows.numbers("trial")) if signals and "trial" in rows.table else True
    if event.split_by in signals:
        missed = missed | (pd.isna(rows.labels(str(event.split_by))) & of_a_trial)
    found = {}
    for modulator in event.modulators:
        values = rows.numbers(modulator.column)
        wanted = rows.meet(modulator.where) if modulator.where else np.ones_like(missed)
        empty = np.isnan(values) & wanted
        if modulator.column in signals:
            missed = missed | (empty & of_a_trial)
        found[modulator.column] = np.where(wanted, values, np.nan), empty
    for column, (values, empty) in found.items():
        # A run without a single value cannot inform the slope, and the other runs still can.
        if column in signals or not np.isnan(values).all():
            rows.refuse(empty & ~missed, column, EMPTY.format(column=column))
    return missed, {name: np.where(missed, np.nan, values) for name, (values, _) in found.items()}


def _levels(rows: _Rows, event: Event, missed: np.ndarray) -> np.ndarray:
    if not event.split_by:
        return np.full(len(missed), None)
    labels = rows.labels(event.split_by)
    names = {label: level_name(label) for label in dict.fromkeys(labels)}
    levels = np.array([names[label] for label in labels], dtype=object)
    rows.refuse(pd.isna(levels) & ~missed, event.split_by, EMPTY.format(column=event.split_by))
    spelled = list(names.values())
    rows.refuse(
        np.array([spelled.count(level) > 1 or level == "" for level in levels], bool),
        event.split_by,
        "cannot be told from another level by its letters and digits. Rename the levels",
    )
    return np.where(missed, None, levels)  # type: ignore[call-overload]
