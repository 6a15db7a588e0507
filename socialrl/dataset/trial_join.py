"""Joins trials that are kept in a table to the events of the scans."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from socialrl.bids import entities_of, is_within, label_of
from socialrl.dataset.findings import listing
from socialrl.dataset.rows import RUN, Rows
from socialrl.dataset.trial_order import by_onset
from socialrl.dataset.trials import Recipe, trial_keys
from socialrl.errors import UserError


def join_to_events(
    rows: Rows, dropped: Rows, events: Rows, unscanned: set[tuple[str, str]], recipe: Recipe
) -> tuple[Rows, pd.Series]:
    """The table's rows in the order of their events, and each event's row of the table.

    Events may also hold the trials that `where` has `dropped`. Runs in `unscanned` need not match.
    """
    theirs = _numbered_events(events, recipe)
    ours, practice = (x.origin.assign(key=trial_keys(x, recipe.numbering)) for x in (rows, dropped))
    on = ["participant_id", "key"]
    if by_run := ours["run"].notna().any():
        on, scanned = [*RUN, "key"], {*_pairs(events.origin), *unscanned}
        ours["run"], practice["run"] = (_event_labels(x, scanned) for x in (ours, practice))
    _check_joinable(rows, ours, theirs, on)
    place = pd.MultiIndex.from_frame(ours[on]).get_indexer(pd.MultiIndex.from_frame(theirs[on]))
    row_of_event = pd.Series(ours.index[place], index=theirs.index)[place >= 0]

    # People who are absent from one side altogether have been reported already.
    extra = theirs[(place < 0) & theirs["participant_id"].isin(ours["participant_id"])]
    extra = extra[~_has(extra, on, practice[on].itertuples(index=False))]
    lost = ours.drop(index=row_of_event.to_numpy())
    lost = lost[lost["participant_id"].isin(events.origin["participant_id"])]
    excused = _has(lost, RUN, unscanned) if by_run else lost["participant_id"].isin(dict(unscanned))
    _report_mismatch(lost[~excused], extra[~_has(extra, RUN, unscanned)].drop_duplicates(on))

    first_events = row_of_event.drop_duplicates()
    matches = theirs.loc[first_events.index].set_axis(first_events.to_numpy())
    matches = matches.assign(time=np.arange(len(matches))).reindex(ours.index)
    unmatched = ours["participant_id"].map(dict(sorted(unscanned))).astype(object)
    rows.origin["run"] = matches["run"].fillna(ours["run"]).fillna(unmatched)
    # Someone with a run that has no events keeps the table's order.
    is_partial = matches["time"].isna().groupby(ours["participant_id"]).transform("any")
    people = pd.factorize(ours["participant_id"])[0]
    order = np.lexsort((matches["time"].mask(is_partial, 0), people))
    return rows.take(ours.index[order]), row_of_event.reindex(events.cells.index)


def _numbered_events(events: Rows, recipe: Recipe) -> pd.DataFrame:
    """Where the events that have a trial stand, in order of time, with the trial as `key`."""
    if not recipe.numbering:
        raise UserError(
            "behavior.table: trials are joined to the events by number, never by position. Name "
            "the table's column in `behavior.columns.trial` and, if the events call it otherwise, "
            "theirs in `behavior.events_trial`."
        )
    numbering = recipe.settings.events_trial or recipe.numbering
    purpose = "joins them to `behavior.table` (name yours in `behavior.events_trial`)"
    if lacking := [problem for name in numbering for problem in events.lacking(name, purpose)]:
        raise UserError(*lacking)
    timed = by_onset(events)
    return timed.origin.assign(key=trial_keys(timed, numbering)).dropna(subset="key")


def _pairs(table: pd.DataFrame) -> list[tuple[str, str]]:
    distinct = table[RUN].drop_duplicates()
    return list(distinct.itertuples(index=False, name=None))


def _has(table: pd.DataFrame, columns: list[str], known: Iterable[tuple]) -> np.ndarray:
    pairs = set(known)
    return np.array([pair in pairs for pair in table[columns].itertuples(index=False)], dtype=bool)


def _event_labels(ours: pd.DataFrame, scanned: set[tuple[str, str]]) -> list[str | None]:
    """The table may say `run-1` where the files say `acq-mb_run-1`."""
    labels: dict[str, list[str]] = {}
    for one, label in scanned:
        labels.setdefault(one, []).append(label)
    full = {}
    for one, label in _pairs(ours.dropna(subset="run")):
        fits = [x for x in labels.get(one, []) if is_within(entities_of(label), entities_of(x))]
        full[one, label] = fits[0] if len(fits) == 1 else label_of(entities_of(label))
    return [full.get(pair) for pair in ours[RUN].itertuples(index=False)]


def _check_joinable(rows: Rows, ours: pd.DataFrame, theirs: pd.DataFrame, on: list[str]) -> None:
    remedy = "Name the table's run column in `behavior.columns.run`, or number every trial apart."
    problems = [
        f"{place}: this trial has no number of its own, so it cannot be joined to events. {remedy}"
        for _, place in rows.firsts(ours["key"].isna() | ours.duplicated(on))
    ]
    spread = theirs.drop_duplicates([*RUN, "key"])
    if len(again := spread[spread.duplicated(on)]):
        files = listing(again["source_file"].unique(), 3)
        problems.append(f"{files}: trial numbers repeat those of an earlier run. {remedy}")
    if problems:
        raise UserError(*problems)


def _report_mismatch(lost: pd.DataFrame, extra: pd.DataFrame) -> None:
    remedy = (
        "The table and the events must hold the same trials. Correct one, or exclude the person."
    )
    problems = [
        f"{part['source_file'].iloc[0]}, row {part['source_row'].iloc[0]}: {one} has "
        f"{len(part)} trial(s){f' in {run}' if run else ''} that {other} ({listing(part['key'])})."
        f" {remedy}"
        for table, other in ((lost, "the events lack"), (extra, "`behavior.table` lacks"))
        for (one, run), part in table.fillna({"run": ""}).groupby(RUN)
    ]
    if problems:
        raise UserError(*problems)
