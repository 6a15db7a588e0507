"""Measures that need no model. Which ones apply follows from a paradigm's columns, not its name."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
import pandas as pd

from socialrl.behavior.analyses.choices import Choices, agree, mean_by
from socialrl.behavior.analyses.statistics import firth_logistic
from socialrl.behavior.labels import groups
from socialrl.behavior.model import Paradigm
from socialrl.config.behavior import Behavior
from socialrl.errors import UserError
from socialrl.tables import unknown_column

SELF_AND_OTHER = ("outcome_self", "outcome_other")
STAY_SLOPE_POINTS = 100


class Cells:
    """Each method gives one value per participant and level of `by`."""

    def __init__(self, choices: Choices, by: Sequence[str]) -> None:
        self.choices, self.by = choices, by
        self.codes, self.keys = choices.cells(by)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return mean_by(self.codes, values)

    def mean_of(self, column: str) -> np.ndarray:
        return self.mean(self.choices.number(column))

    def p_missed(self) -> np.ndarray:
        return self.mean(np.where(self.choices.included, ~self.choices.used, np.nan))

    def accuracy(self) -> np.ndarray:
        return self.mean(agree(self.choices.choice, self.choices.number("accurate")))

    @cached_property
    def stayed(self) -> np.ndarray:
        return agree(self.choices.choice, self.choices.previous(self.choices.choice, self.by))

    def p_consistent(self) -> np.ndarray:
        return self.mean(self.stayed)

    def p_shift(self, after_win: bool) -> np.ndarray:
        """Kleberg et al. (2023). NaN if there is no `win` and the outcomes' sign never changes."""
        choices = self.choices
        if "win" in choices.trials or "win" in choices.arrays.numbers:
            won = choices.number("win")
        else:
            won = np.heaviside(choices.number(next(iter(choices.paradigm.outcomes))), 0)
        told = "win" in choices.trials or ((won == 0).any() and (won == 1).any())
        follows = told & (choices.previous(won, self.by) == after_win)
        return self.mean(np.where(follows, 1 - self.stayed, np.nan))

    def log_rt(self, statistic: str) -> np.ndarray:
        rt = pd.Series(self.choices.number("rt"))
        return np.log(rt.where(rt > 0)).groupby(self.codes).agg(statistic).to_numpy()

    @cached_property
    def stay_slopes(self) -> np.ndarray:
        """Log odds of staying per 100 points (Christopoulos & King-Casas 2015, section 5.3.2)."""
        last = [self.choices.previous(self.choices.number(n), self.by) for n in SELF_AND_OTHER]
        data = np.column_stack([self.stayed, *last])
        known = (data[rows][np.isfinite(data[rows]).all(axis=1)] for rows in groups(self.codes))
        return STAY_SLOPE_POINTS * np.array([firth_logistic(x[:, 0], x[:, 1:]) for x in known])

    def p_prosocial(self, own_sign: int) -> np.ndarray:
        """Choices of the option that pays the other more, where one's own outcome is the same."""
        choices = self.choices
        own = mean_by(choices.sequence, choices.number("outcome_self"))[choices.sequence]
        counts = (choices.block_kind == "other") & (np.sign(own) == own_sign)
        prosocial = agree(choices.choice, choices.better_option("outcome_other"))
        return self.mean(np.where(counts, prosocial, np.nan))


def available(trials: pd.DataFrame, paradigm: Paradigm) -> dict[str, Callable[[Cells], np.ndarray]]:
    """The measures that apply, by name. To add one, write its method above and list it here."""
    outcomes = [name for name in paradigm.outcomes if name not in paradigm.derived]
    found: dict[str, Callable[[Cells], np.ndarray]] = {"p_missed": Cells.p_missed}
    if "correct" in trials and "correct" in paradigm.optional_columns:
        found["p_correct"] = partial(Cells.mean_of, column="correct")
    if paradigm.binary_response:
        found[f"p_{paradigm.response}"] = lambda cells: cells.mean(cells.choices.choice)
        if "accurate" in outcomes:
            found["accuracy"] = Cells.accuracy
    found["p_consistent"] = Cells.p_consistent
    if paradigm.outcome_follows_choice:
        found |= {f"mean_{name}": partial(Cells.mean_of, column=name) for name in outcomes}
        if len(outcomes) == 1:
            found["p_win_shift"] = partial(Cells.p_shift, after_win=True)
            found["p_lose_shift"] = partial(Cells.p_shift, after_win=False)
    if set(outcomes).issuperset(SELF_AND_OTHER):
        found["stay_self"] = lambda cells: cells.stay_slopes[:, 0]
        found["stay_other"] = lambda cells: cells.stay_slopes[:, 1]
    if "block_kind" in paradigm.labels:
        found["p_prosocial_gain"] = partial(Cells.p_prosocial, own_sign=1)
        found["p_prosocial_loss"] = partial(Cells.p_prosocial, own_sign=-1)
    if "rt" in trials:
        found["rt_mu"] = partial(Cells.log_rt, statistic="mean")
        found["rt_sigma"] = partial(Cells.log_rt, statistic="std")
    return found


def measures(
    trials: pd.DataFrame, paradigm: str | Behavior, by: str | Sequence[str] | None = None
) -> pd.DataFrame:
    """A row per participant and level of `by` that has a usable choice: `n_trials`, then measures.

    Give the config's `behavior` section as `paradigm` for its `reset` and `fit_by` to count.
    """
    by = [by] if isinstance(by, str) else list(by or ())
    if lacking := [column for column in by if column not in trials]:
        raise UserError(*(unknown_column(trials, column, "The trials") for column in lacking))
    behavior = Behavior(paradigm=paradigm) if isinstance(paradigm, str) else paradigm
    return measure_table(Choices(trials, behavior), by)


def measure_table(choices: Choices, by: Sequence[str], only: str | None = None) -> pd.DataFrame:
    cells = Cells(choices, by)
    table = cells.keys.assign(n_trials=np.bincount(cells.codes, choices.used).astype(int))
    for name, measure in available(choices.trials, choices.paradigm).items():
        if only in (None, name):
            table[name] = measure(cells)
    return table[table["n_trials"] > 0].reset_index(drop=True)


def layout(table: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The `by` columns of a table of measures, and its measures."""
    columns = list(table.columns)
    return columns[1 : columns.index("n_trials")], columns[columns.index("n_trials") + 1 :]


def default_performance(names: Sequence[str]) -> str | None:
    earned = [name for name in names if name.startswith("mean_")]
    return next((name for name in ("accuracy", "p_correct", *earned) if name in names), None)
