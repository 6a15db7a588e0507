"""The ways in which studies keep their trials: in the events, in tables, or in both."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from socialrl.config.behavior import Behavior
from socialrl.dataset.bids import entities_of, is_within, label_of
from socialrl.dataset.columns import each_distinct, make_column, plain
from socialrl.dataset.findings import Findings, listing
from socialrl.dataset.records import make_room
from socialrl.dataset.rows import Rows
from socialrl.dataset.run_files import run_sort_key
from socialrl.dataset.trials import Recipe, collect_trials, kept_rows, make_recipe, trial_keys
from socialrl.errors import UserError
from socialrl.tables import as_number, typed

RUN = ["participant_id", "run"]


def plain_events(events: Rows) -> pd.DataFrame:
    """Every run's events as one typed table, with `participant_id` and `run`."""
    return _events_table(events, pd.DataFrame(index=events.cells.index), [])


def trials_in_events(
    events: Rows, settings: Behavior, mentioned: Iterable[str], found: Findings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trials, and the events with their trials' columns. Runs must come in order."""
    recipe = make_recipe(events, settings, mentioned)
    rows = _by_onset(events.take(kept_rows(events, settings.where, found)))
    groups = _each_its_own(rows)
    if recipe.numbering:
        keys = trial_keys(rows, recipe.numbering)
        _check_unnumbered(rows.take(keys.isna()), recipe, found)
        rows = rows.take(keys.notna())
        groups = rows.origin.assign(key=keys).groupby([*RUN, "key"], sort=False).ngroup()
    trials, ours = collect_trials(rows, groups, recipe, found)
    added = ours.reindex(groups.reindex(events.cells.index)).set_axis(events.cells.index)
    return trials.reset_index(drop=True), _events_table(events, added, recipe.renamed)


def trials_in_table(
    table: Rows,
    events: Rows | None,
    unscanned: set[tuple[str, str]],
    settings: Behavior,
    mentioned: Iterable[str],
    found: Findings,
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The trials, and the events joined to them by trial.

    `unscanned` has the (participant, run) pairs that are excluded or already known to be broken.
    """
    recipe = make_recipe(table, settings, mentioned)
    kept = kept_rows(table, settings.where, found)
    rows = table.take(kept)
    for one in sorted(set(table.origin["participant_id"]) - set(rows.origin["participant_id"])):
        found.problems.append(f"behavior.where: no row of {one} meets it. Exclude them.")
    rows.origin["run"] = _run_labels(rows, settings)
    _check_one_file(rows, found)
    rows = _in_order(rows, recipe, found)
    if events is None:
        rows.origin["run"] = rows.origin["run"].fillna("run-1")
        trials, _ = collect_trials(rows, _each_its_own(rows), recipe, found)
        return trials.reset_index(drop=True), None
    rows, row_of_event = _join(rows, table.take(~kept), events, unscanned, recipe)
    groups = _each_its_own(rows)
    trials, _ = collect_trials(rows, groups, recipe, found)
    ours = ["trial", "missed", *recipe.sources]
    shared = [name for name in trials if name in ours or name not in events.cells]
    added = trials[shared].drop(columns=list(rows.origin), errors="ignore")
    added = added.reindex(row_of_event.map(groups)).set_axis(events.cells.index)
    return trials.reset_index(drop=True), _events_table(events, added, ours)


def _events_table(events: Rows, added: pd.DataFrame, renamed: list[str]) -> pd.DataFrame:
    if "missed" in added:
        added = added.assign(missed=added["missed"].eq(True))
    theirs = make_room(events.cells, renamed)
    added = added.drop(
        columns=[name for name in theirs if name.startswith("original_")], errors="ignore"
    )
    theirs = typed(theirs.drop(columns=[*added, *events.origin], errors="ignore"))
    return pd.concat([theirs, added, events.origin], axis=1)


def _each_its_own(rows: Rows) -> pd.Series:
    return pd.Series(np.arange(len(rows.cells)), index=rows.cells.index)


def _by_onset(events: Rows) -> Rows:
    """Rows in order of time within each run. One without an onset stays after its predecessor."""
    if "onset" not in events.cells:
        return events
    runs = events.origin.groupby(RUN, sort=False).ngroup()
    onsets = each_distinct(events.cells["onset"], as_number).astype(float)
    onsets = onsets.groupby(runs).ffill().fillna(-np.inf)
    return events.take(events.cells.index[np.lexsort((onsets, runs))])


def _check_unnumbered(rows: Rows, recipe: Recipe, found: Findings) -> None:
    lenient = pd.Series(True, index=rows.cells.index)
    response = make_column(rows, recipe.response, recipe.sources[recipe.response], lenient)
    for _, place in rows.firsts(response.notna()):
        found.problems.append(
            f"{place}: has a response but nothing in column {listing(recipe.numbering)!r}. "
            "Number the trial, or drop the row with `behavior.where`."
        )


def _run_labels(rows: Rows, settings: Behavior) -> pd.Series:
    """From the run column, or a session and a run column, or the file's name. Else missing."""
    columns = settings.columns["run"].column if "run" in settings.columns else []
    if not columns and "run" in rows.cells:
        columns = ["run"]
    if not columns:
        return each_distinct(rows.origin["run"], lambda text: _entity("run", text, rows))
    if len(columns) > 2:
        raise UserError("behavior.columns.run: give the run's column, or the session's and run's.")
    if problems := [
        f"{place}: the run ({listing(columns)}) is missing. Fill it in, or drop the row."
        for _, place in rows.firsts(rows.cells[columns].isna().any(axis=1))
    ]:
        raise UserError(*problems)
    runs = each_distinct(rows.cells[columns[-1]], lambda text: _entity("run", text, rows))
    if len(columns) == 1:
        return runs
    return each_distinct(rows.cells[columns[0]], lambda x: _entity("ses", x, rows)) + "_" + runs


def _entity(key: str, text: str, rows: Rows) -> str:
    label = text if re.match(r"(ses|run)-", text, re.IGNORECASE) else f"{key}-{plain(text)}"
    if not re.fullmatch(r"[a-z]+-[a-z0-9]+(_[a-z]+-[a-z0-9]+)*", label, re.IGNORECASE | re.ASCII):
        raise UserError(
            f"{listing(rows.headers, 1)}: {text[:80]!r} cannot name a run or session. Use letters "
            "and digits, or name another column in `behavior.columns.run`."
        )
    return "_".join(f"{key}-{value}" for key, value in entities_of(label).items())


def _check_one_file(rows: Rows, found: Findings) -> None:
    """Two exports under one ID are two people, or a restart; either way not one series."""
    parts = rows.origin[[*RUN, "source_file"]].drop_duplicates().fillna("")
    for (one, _), part in parts[parts.duplicated(RUN, keep=False)].groupby(RUN):
        found.problems.append(
            f"{listing(part['source_file'])}: all hold trials of {one}. If they are runs, put "
            "{run} into `behavior.table` or name a column in `behavior.columns.run`; if not, "
            "narrow the pattern or correct the ID."
        )


def _in_order(rows: Rows, recipe: Recipe, found: Findings) -> Rows:
    """By participant, run and trial number. Where numbers restart, the file's order stands."""
    origin, settings = rows.origin.fillna({"run": "run-1"}), recipe.settings
    runs = origin.groupby(RUN, sort=False).ngroup()
    ranks = _run_ranks(origin, settings.run_order)
    within = pd.Series(0.0, index=origin.index)
    if recipe.numbering:
        keys = trial_keys(rows, recipe.numbering)
        _check_repeats(rows, keys, runs, recipe)
        numbers = each_distinct(keys, as_number).astype(float)
        unusable = numbers.isna() | pd.concat([runs, keys], axis=1).duplicated()
        within = numbers.mask(unusable.groupby(runs).transform("any"), 0)
        for _, place in rows.firsts(within.groupby(runs).diff() < 0)[:1]:
            column = listing(recipe.numbering)
            found.notes.append(f"{place}: rows are not in order, and were sorted by {column!r}.")
    people = pd.factorize(origin["participant_id"], sort=True)[0]
    return rows.take(origin.index[np.lexsort((within, ranks, people))])


def _run_ranks(origin: pd.DataFrame, order: list[str]) -> np.ndarray:
    """Runs that names cannot put in order, such as `pre` and `post`, go by first appearance."""
    pairs = origin[RUN].drop_duplicates()
    labels: dict[str, list[str]] = {}
    for one, label in pairs.itertuples(index=False):
        labels.setdefault(one, []).append(label)
    ranks = {
        (one, label): rank
        for one, own in labels.items()
        for rank, label in enumerate(sorted(own, key=run_sort_key(own, order)))
    }
    return np.array([ranks[pair] for pair in zip(*(origin[name] for name in RUN), strict=True)])


def _check_repeats(rows: Rows, keys: pd.Series, runs: pd.Series, recipe: Recipe) -> None:
    """Unless the config names the numbering, it may restart with each block or condition."""
    settings, parts = recipe.settings, [runs, keys]
    if "trial" not in settings.columns:
        names = ["session", "block", "condition", "context", *(settings.reset or [])]
        for name in (*names, *settings.fit_by, *settings.vary.values()):
            columns = recipe.sources[name].column if name in recipe.sources else [name]
            parts += [rows.cells[column] for column in columns if column in rows.cells]
    repeated = pd.concat(parts, axis=1, ignore_index=True).duplicated() & keys.notna()
    if problems := [
        f"{place}: repeats trial {keys[row]} of {rows.origin.at[row, 'participant_id']}. Remove "
        "the copy; or, if numbers restart, name what tells the trials apart, as in "
        "`columns: {trial: [block, trial]}`."
        for row, place in rows.firsts(repeated)
    ]:
        raise UserError(*problems)


def _join(
    rows: Rows, dropped: Rows, events: Rows, unscanned: set[tuple[str, str]], recipe: Recipe
) -> tuple[Rows, pd.Series]:
    """The table's rows in the order of their events, and each event's row of the table."""
    numbering = recipe.settings.events_trial or recipe.numbering
    if not recipe.numbering:
        raise UserError(
            "behavior.table: trials are joined to the events by number, never by position. Name "
            "the table's column in `behavior.columns.trial` and, if the events call it otherwise, "
            "theirs in `behavior.events_trial`."
        )
    purpose = "joins them to `behavior.table` (name yours in `behavior.events_trial`)"
    if lacking := [problem for name in numbering for problem in events.lacking(name, purpose)]:
        raise UserError(*lacking)
    timed = _by_onset(events)
    theirs = timed.origin.assign(key=trial_keys(timed, numbering)).dropna(subset="key")
    ours = rows.origin.assign(key=trial_keys(rows, recipe.numbering))
    by_run = bool(ours["run"].notna().any())
    if by_run:
        ours["run"] = _event_labels(ours, {*_pairs(events.origin), *unscanned})
    on = [*RUN, "key"] if by_run else ["participant_id", "key"]
    _check_joinable(rows, ours, theirs, on)
    place = pd.MultiIndex.from_frame(ours[on]).get_indexer(pd.MultiIndex.from_frame(theirs[on]))
    row_of_event = pd.Series(ours.index[place], index=theirs.index)[place >= 0]
    practice = dropped.origin.assign(key=trial_keys(dropped, recipe.numbering))
    extra = theirs[place < 0]
    extra = extra[~_has(extra, ["participant_id", "key"], set(_pairs(practice, "key")))]
    extra = extra[
        extra["participant_id"].isin(ours["participant_id"]) & ~_has(extra, RUN, unscanned)
    ]
    lost = ours[~ours.index.isin(row_of_event)]
    lost = lost[lost["participant_id"].isin(events.origin["participant_id"])]
    excused = _has(lost, RUN, unscanned) if by_run else lost["participant_id"].isin(dict(unscanned))
    _report_mismatch(lost[~excused], extra.drop_duplicates(on))
    unmatched = ours["participant_id"].map(dict(sorted(unscanned))).astype(object)
    first_event = row_of_event.drop_duplicates()
    runs = pd.Series(theirs.loc[first_event.index, "run"].to_numpy(), index=first_event.to_numpy())
    rows.origin["run"] = runs.reindex(ours.index).fillna(ours["run"]).fillna(unmatched)
    times = pd.Series(np.arange(len(first_event)), index=first_event.to_numpy()).reindex(ours.index)
    # Someone with a run that has no events keeps the table's order.
    times = times.mask(times.isna().groupby(ours["participant_id"]).transform("any"), 0)
    order = np.lexsort((times, pd.factorize(ours["participant_id"])[0]))
    return rows.take(ours.index[order]), row_of_event.reindex(events.cells.index)


def _pairs(table: pd.DataFrame, second: str = "run") -> list[tuple[str, str]]:
    distinct = table[["participant_id", second]].drop_duplicates()
    return list(distinct.itertuples(index=False, name=None))


def _has(table: pd.DataFrame, columns: list[str], pairs: set[tuple[str, str]]) -> np.ndarray:
    return np.array([pair in pairs for pair in table[columns].itertuples(index=False)], dtype=bool)


def _event_labels(ours: pd.DataFrame, scanned: set[tuple[str, str]]) -> list[str]:
    """The table may say `run-1` where the files say `acq-mb_run-1`."""
    labels: dict[str, list[str]] = {}
    for one, label in scanned:
        labels.setdefault(one, []).append(label)
    full = {}
    for one, label in _pairs(ours):
        fits = [x for x in labels.get(one, []) if is_within(entities_of(label), entities_of(x))]
        full[one, label] = fits[0] if len(fits) == 1 else label_of(entities_of(label))
    return [full[pair] for pair in ours[RUN].itertuples(index=False)]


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
