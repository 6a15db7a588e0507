"""Angles from PEST logs and from the slider measure."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from socialrl.behavior.svo.pest import (
    LOG_COLUMNS,
    START_DEGREES,
    STOP_POINTS,
    Allocation,
    final_degrees,
    has_converged,
)
from socialrl.config.exclude import Exclude
from socialrl.errors import UserError
from socialrl.tables import as_number, unknown_column

# The ends of the six primary items, as (self, other) (Murphy, Ackermann & Handgraaf 2011).
SLIDER_ITEMS = np.array(
    [
        [(85, 85), (85, 15)],
        [(85, 15), (100, 50)],
        [(50, 100), (85, 85)],
        [(50, 100), (85, 15)],
        [(100, 50), (50, 100)],
        [(100, 50), (85, 85)],
    ]
)
SLIDER_CENTRE = 50
PAIR = ["self_1", "other_1", "self_2", "other_2"]
LEAVE_OUT = "Complete the rows, or list the person under `exclude.participants`."


def score(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """From `{"pest": log}` or `{"slider": allocations}`, a row per person with the angle `svo`.

    PEST adds `svo_range`, the largest difference between two repeats.
    """
    for source, scorer in {"pest": _score_pest, "slider": _score_slider}.items():
        if source in tables:
            return scorer(_located(tables[source], source))
    return pd.DataFrame({"participant_id": pd.Series(dtype=str), "svo": pd.Series(dtype=float)})


def problems(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    try:
        score(tables)
    except UserError as error:
        return list(error.problems)
    return []


def exclusions(scores: pd.DataFrame, rules: Exclude) -> pd.DataFrame:
    """The people whose repeats disagree by more than `svo_range_degrees`."""
    ranges = scores.reindex(columns=["participant_id", "svo_range"])
    limit = rules.svo_range_degrees or np.inf
    unreliable = ranges[ranges["svo_range"] > limit].reset_index(drop=True)
    rows = unreliable.assign(scope="participant", level=None, rule="svo_range_degrees")
    return rows.assign(value=rows["svo_range"], threshold=limit).drop(columns="svo_range")


def _located(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """With a place for each row, also for a table that came from no file."""
    defaults = {"source_file": f"The {source} table", "source_row": table.index}
    lacking = {name: value for name, value in defaults.items() if name not in table}
    return table.assign(**lacking).reset_index(drop=True)


def _refuse(rows: pd.DataFrame, message: str) -> None:
    """`message` may name the row's cells in braces."""
    template = "{source_file}, row {source_row}" + message
    if len(rows):
        raise UserError(*(template.format(**row) for row in rows.head(20).to_dict("records")))


def _numeric(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    path = next(iter(table["source_file"]), "The SVO table")
    if lacking := [name for name in ("participant_id", *columns) if name not in table]:
        raise UserError(*(unknown_column(table, name, path) for name in lacking))
    table = table.copy()
    for name in columns:
        cells = table[name]
        values = (cells.map(as_number) if cells.dtype.kind == "O" else cells).astype(float)
        _refuse(table[values.isna()], f", column {name!r}: {{{name}!r}} is not a number. Give one.")
        table[name] = values
    return table


def _score_pest(log: pd.DataFrame) -> pd.DataFrame:
    log = _numeric(log, LOG_COLUMNS)
    unclear = log[~log["choice"].isin([1, 2])]
    _refuse(unclear, ", column 'choice': {choice:g} is neither option. Give 1 or 2.")
    repeat = ["participant_id", "repeat"]
    twice = log[log.duplicated([*repeat, "trial"])]
    _refuse(twice, ": {participant_id} has this repeat and trial twice. Keep one.")

    last = log.sort_values([*repeat, "trial"]).drop_duplicates(repeat, keep="last")
    points = last[PAIR].to_numpy()
    chosen_first = np.where(last[["choice"]] == 1, points, np.roll(points, 2, axis=1))
    pairs = [(Allocation(*row[:2]), Allocation(*row[2:])) for row in chosen_first]
    _refuse(
        last[np.array([not has_converged(*pair) for pair in pairs], dtype=bool)],
        f": repeat {{repeat:g}} of {{participant_id}} ends on a pair that is {STOP_POINTS} or more "
        f"points apart, so it is unfinished. {LEAVE_OUT}",
    )
    last = last.assign(degrees=[final_degrees(*pair) for pair in pairs])
    people = last.groupby("participant_id")["degrees"]
    few = last[people.transform("size") < len(START_DEGREES)]
    _refuse(few, f": {{participant_id}} has fewer than {len(START_DEGREES)} repeats. {LEAVE_OUT}")
    scores = {"svo": people.mean(), "svo_range": people.max() - people.min()}
    return pd.DataFrame(scores).reset_index()


def _score_slider(table: pd.DataFrame) -> pd.DataFrame:
    table = _numeric(table, ["item"])
    secondary = table["item"] > len(SLIDER_ITEMS)
    table = _numeric(table[~secondary], ["self", "other"])
    _refuse(
        table[_distance_to_an_item(table[["self", "other"]].to_numpy()) > 1.5],
        ", columns 'self' and 'other': ({self:g}, {other:g}) lies on none of the six primary "
        "items. Give the points of the chosen allocation, not its position.",
    )
    items = table.groupby("participant_id")["item"]
    complete = (items.transform("size") == 6) & (items.transform("nunique") == 6)
    _refuse(
        table[~complete].drop_duplicates("participant_id"),
        f": {{participant_id}} needs one row for each of items 1 to 6. {LEAVE_OUT}",
    )
    means = table.groupby("participant_id")[["self", "other"]].mean() - SLIDER_CENTRE
    return np.degrees(np.arctan2(means["other"], means["self"])).rename("svo").reset_index()


def _distance_to_an_item(points: np.ndarray) -> np.ndarray:
    """To any of them, since the measure's forms put the items in different orders."""
    start, span = SLIDER_ITEMS[:, 0], SLIDER_ITEMS[:, 1] - SLIDER_ITEMS[:, 0]
    offsets = points[:, None] - start
    along = np.clip((offsets * span).sum(axis=2) / (span**2).sum(axis=1), 0, 1)
    return np.linalg.norm(offsets - along[..., None] * span, axis=2).min(axis=1)
