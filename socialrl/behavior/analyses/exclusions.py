"""The rules that leave out people, conditions and blocks for how they responded."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from socialrl.behavior.analyses.choices import Choices, level_labels, mean_by
from socialrl.config.behavior import Behavior
from socialrl.config.exclude import Exclude
from socialrl.results import EXCLUSION_COLUMNS

RANDOM_MODEL = "biased_random"
NOTHING_LEFT = "no_usable_trials"


class Ledger:
    """The trials that are out, and why."""

    def __init__(self, choices: Choices) -> None:
        self.arrays, self.out = choices.arrays, ~choices.included
        self.rows: list[tuple] = []

    def exclude(
        self,
        scope: str,
        columns: Sequence[str],
        codes: np.ndarray,
        rule: str,
        values: np.ndarray,
        threshold: float | None,
    ) -> None:
        """Leaves out each set of `codes` whose remaining trials' mean value is over `threshold`."""
        if threshold is None:
            return
        shares = mean_by(codes, np.where(self.out, np.nan, values))
        over = shares > threshold + 1e-12  # 27 of 30 is not more than 0.9
        self.note(scope, columns, codes, over, rule, shares, threshold)
        self.out = self.out | over[codes]

    def note(
        self,
        scope: str,
        columns: Sequence[str],
        codes: np.ndarray,
        chosen: np.ndarray,
        rule: str,
        values: np.ndarray,
        threshold: float,
    ) -> None:
        if not chosen.any():
            return
        labels = [self.arrays.factor(column) for column in columns]
        for row in np.unique(codes, return_index=True)[1][chosen]:
            who, level = self.arrays.ids[self.arrays.person[row]], "_".join(x[row] for x in labels)
            self.rows.append((who, scope, level or None, rule, values[codes[row]], threshold))


def trial_exclusions(
    trials: pd.DataFrame, rules: Exclude, behavior: Behavior
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The trials with a column `excluded`, and a row for each exclusion.

    A condition is a level of `fit_by`, or else of the column `condition`, or else the whole study.
    Whoever is left without a choice also has a row of scope `participant`.
    """
    choices = Choices(trials, behavior)
    ledger, arrays = Ledger(choices), choices.arrays
    missed, person = ~arrays.chose, arrays.person
    ledger.exclude("participant", [], person, "missed_fraction", missed, rules.missed_fraction)

    if (limit := rules.block_missed_fraction) is not None:
        columns = [name for name in ("condition", "block") if name in trials]
        blocks = choices.split(arrays.episode, columns)
        ledger.exclude("block", columns, blocks, "block_missed_fraction", missed, limit)

    columns = behavior.fit_by or [name for name in ["condition"] if name in trials]
    conditions = (
        "condition" if columns else "participant",
        columns,
        choices.split(person, columns),
    )
    if (limit := rules.same_choice_fraction) is not None:
        choice = np.where(ledger.out, np.nan, choices.choice)
        share = mean_by(arrays.chain, choice)[arrays.chain]
        favourite = np.where(share > 0.5, choice, 1 - choice)
        ledger.exclude(*conditions, "same_choice_fraction", favourite, limit)
    if (limit := rules.fast_fraction) is not None:
        fast = np.heaviside(rules.fast_seconds - choices.number("rt"), 0)
        ledger.exclude(*conditions, "fast_fraction", fast, limit)

    usable = arrays.chose & ~ledger.out
    if columns:
        left = np.bincount(conditions[2], usable)
        unexplained = (left == 0) & (np.bincount(conditions[2], ~ledger.out) > 0)
        ledger.note(*conditions, unexplained, NOTHING_LEFT, left, 1)
    listed = np.isin(arrays.ids, [row[0] for row in ledger.rows if row[1] == "participant"])
    left = np.bincount(person, usable)
    ledger.note("participant", [], person, (left == 0) & ~listed, NOTHING_LEFT, left, 1)
    return trials.assign(excluded=ledger.out | (left == 0)[person]), _table(ledger.rows)


def fit_exclusions(fits: pd.DataFrame, rules: Exclude, behavior: Behavior) -> pd.DataFrame:
    """Random responding (Kleberg et al. 2023). `value` is that model's lead in log evidence."""
    if not rules.random_responding:
        return _table([])
    evidence = fits["log_evidence"].astype(float).fillna(-np.inf)
    is_random = fits["model"] == RANDOM_MODEL
    cells = [fits["participant_id"], pd.Series(level_labels(fits, behavior.fit_by), fits.index)]
    random, other = (evidence.where(rows).groupby(cells).max() for rows in (is_random, ~is_random))
    lead = random - other
    scope = "condition" if behavior.fit_by else "participant"
    rows: list[tuple] = [
        (who, scope, level or None, "random_responding", value, 0)
        for (who, level), value in lead[lead > 0].items()
    ]
    if behavior.fit_by:
        gone = (lead > 0).groupby(level=0).all()
        rows += [(who, "participant", None, NOTHING_LEFT, 0, 1) for who in gone.index[gone]]
    return _table(rows)


def without(
    trials: pd.DataFrame, fits: pd.DataFrame, exclusions: pd.DataFrame, behavior: Behavior
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Applies excluded people and `fit_by` levels: marks their trials, and drops their fits."""
    people = exclusions.loc[exclusions["scope"] == "participant", "participant_id"]
    conditions = exclusions[exclusions["scope"] == "condition"]
    cells = set(zip(conditions["participant_id"], level_labels(conditions, ["level"]), strict=True))

    def is_out(table: pd.DataFrame) -> np.ndarray:
        own = zip(table["participant_id"], level_labels(table, behavior.fit_by), strict=True)
        return table["participant_id"].isin(people).to_numpy() | np.array([c in cells for c in own])

    codes, keys = Choices(trials, behavior).cells(behavior.fit_by)
    marked = trials.assign(excluded=trials.get("excluded", False) | is_out(keys)[codes])
    return marked, fits[~is_out(fits)].reset_index(drop=True)


def _table(rows: list[tuple]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=EXCLUSION_COLUMNS).astype(
        {"value": float, "threshold": float}
    )
    return table.sort_values("participant_id", kind="stable", ignore_index=True)
