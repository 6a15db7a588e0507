"""The ways in which studies keep their trials: in the events, in tables, or in both."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from socialrl.config.behavior import Behavior
from socialrl.dataset.columns import make_column
from socialrl.dataset.findings import Findings, listing
from socialrl.dataset.records import make_room
from socialrl.dataset.rows import RUN, Rows
from socialrl.dataset.trial_join import join_to_events
from socialrl.dataset.trial_order import by_onset, check_runs_follow, in_order, run_labels
from socialrl.dataset.trials import Recipe, collect_trials, kept_rows, make_recipe, trial_keys
from socialrl.tables import typed


def plain_events(events: Rows) -> pd.DataFrame:
    """Every run's events as one typed table, with `participant_id` and `run`."""
    return _events_table(events, pd.DataFrame(index=events.cells.index), [])


def trials_in_events(
    events: Rows, settings: Behavior, mentioned: Iterable[str], found: Findings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trials, and the events with their trials' columns. Runs must come in order."""
    recipe = make_recipe(events, settings, mentioned)
    rows = by_onset(events.take(kept_rows(events, settings.where)))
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
    kept = kept_rows(table, settings.where)
    table.origin["run"] = run_labels(table, kept, settings)
    rows = table.take(kept)
    for one in sorted(set(table.origin["participant_id"]) - set(rows.origin["participant_id"])):
        found.problems.append(f"behavior.where: no row of {one} meets it. Exclude them.")
    rows = in_order(rows, recipe, found)
    if events is None:
        check_runs_follow(rows, recipe)
        rows.origin["run"] = rows.origin["run"].fillna("run-1")
        trials, _ = collect_trials(rows, _each_its_own(rows), recipe, found)
        return trials.reset_index(drop=True), None
    rows, row_of_event = join_to_events(rows, table.take(~kept), events, unscanned, recipe)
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


def _check_unnumbered(rows: Rows, recipe: Recipe, found: Findings) -> None:
    lenient = pd.Series(True, index=rows.cells.index)
    response = make_column(rows, recipe.response, recipe.sources[recipe.response], lenient)
    for _, place in rows.firsts(response.notna()):
        found.problems.append(
            f"{place}: has a response but nothing in column {listing(recipe.numbering)!r}. "
            "Number the trial, or drop the row with `behavior.where`."
        )
