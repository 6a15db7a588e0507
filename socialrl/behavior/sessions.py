"""Turns the table of trials into sessions: the arrays that one fit needs.

A session depends only on its own participant's rows, so nobody's fit depends on who else is there.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from socialrl.behavior.labels import as_labels, as_numbers, combine, groups, is_true
from socialrl.behavior.model import Paradigm

NOT_OPTIONS = ("onset", "duration", "time")


@dataclass(frozen=True, eq=False)
class Session:
    """One participant's trials, at one level of `fit_by`."""

    participant_id: str
    level: tuple[str, ...]
    # Positions in the table of trials.
    rows: np.ndarray
    # Records of `trial_type`.
    trials: np.ndarray
    # Per trial: the labels of options 0 and 1, a number for the block, and each `vary` column.
    options: np.ndarray
    blocks: np.ndarray
    factors: dict[str, np.ndarray]
    outcome_range: tuple[float, float]

    @property
    def key(self) -> tuple[str, ...]:
        return (self.participant_id, *self.level)

    @property
    def n_scored(self) -> int:
        return int(self.trials["scored"].sum())


def trial_type(paradigm: Paradigm) -> np.dtype:
    """`choice` is 0 or 1, or -1 if missed. Trials of one `chain` share their beliefs."""
    counters = [(name, np.int64) for name in ("choice", "chain", "first", "scored", "learns")]
    return np.dtype(counters + [(name, float) for name in (*paradigm.inputs, *paradigm.outcomes)])


def offered_labels(trials: pd.DataFrame, paradigm: Paradigm) -> list[str]:
    """The labels for which columns such as `outcome_<label>` give every outcome."""
    first, *others = [f"{name}_" for name in paradigm.outcomes if name not in paradigm.derived]
    found = [str(name).removeprefix(first) for name in trials if str(name).startswith(first)]
    return sorted(x for x in found if x not in NOT_OPTIONS and all(o + x in trials for o in others))


class TrialArrays:
    """The columns of everyone's trials, converted once."""

    def __init__(
        self, trials: pd.DataFrame, paradigm: Paradigm, reset: Sequence[str], fit_by: Sequence[str]
    ) -> None:
        self.table, self.paradigm, self.reset, self.fit_by = trials, paradigm, reset, fit_by
        ids = trials.get("participant_id", pd.Series("sub-01", trials.index))
        self.person, self.ids = pd.factorize(ids.astype(str), sort=True)
        self.choice = np.where(is_true(trials, "missed"), "", as_labels(trials[paradigm.response]))
        self.numbers = {
            name: as_numbers(trials[name])
            for name in (*paradigm.inputs, *paradigm.outcomes)
            if name in trials
        }
        for name, derive in paradigm.derived.items():
            if name not in self.numbers:
                self.numbers[name] = derive(self.numbers)
        self.shown = np.all([~np.isnan(self.numbers[name]) for name in paradigm.outcomes], axis=0)
        self.chose = self.choice != ""
        self.learns = self.shown & (self.chose | (not paradigm.outcome_follows_choice))

    def factor(self, column: str) -> np.ndarray:
        """A column's labels. A gap, as on a missed trial, takes the label before it."""
        if column not in self.table:
            return np.full(len(self.table), "")
        labels = as_labels(self.table[column])
        if (labels == "").any():
            gaps = pd.Series(labels).where(labels != "")
            filled = gaps.groupby(self.person).ffill().groupby(self.person).bfill()
            labels = filled.fillna("").to_numpy(str)
        return labels

    @cached_property
    def context(self) -> np.ndarray:
        """A context that spells its two options, as `AB` or `B-A`, is the same in either order."""
        contexts = self.factor("context")
        sides = set(np.unique(self.choice[self.chose]))
        distinct, codes = np.unique(contexts, return_inverse=True)
        merged = []
        for name in distinct:
            cuts = [[re.sub(r"^[\W_]+", "", name[i:]), name[:i]] for i in range(1, len(name))]
            pairs = [sorted(cut) for cut in cuts if sides.issuperset(cut)]
            merged.append(" ".join(pairs[0]) if pairs and not name.isdigit() else name)
        return np.array(merged)[codes]

    @cached_property
    def episode(self) -> np.ndarray:
        """Numbers the stretches of trials between resets."""
        order = np.argsort(self.person, kind="stable")
        codes = combine(len(order), self.person, *map(self.factor, self.reset))[order]
        episode = np.empty_like(codes)
        episode[order] = np.cumsum(np.diff(codes, prepend=-1) != 0)
        return episode

    @cached_property
    def levels(self) -> list[np.ndarray]:
        return [self.factor(column) for column in self.fit_by]

    @cached_property
    def chain(self) -> np.ndarray:
        return combine(len(self.table), self.episode, self.context, *self.levels)

    @cached_property
    def options(self) -> np.ndarray:
        """Each trial's two labels. A chain with fewer takes them from the first wider scope."""
        if self.paradigm.binary_response:
            return np.tile(["0", "1"], (len(self.table), 1))
        outcome = next(iter(self.paradigm.outcomes))
        offered = {
            name: self.table[f"{outcome}_{name}"].notna().to_numpy()
            for name in offered_labels(self.table, self.paradigm)
        }
        wider = (combine(len(self.table), self.person, self.context), self.person)
        chosen = [[set(self.choice[rows]) - {""} for rows in groups(codes)] for codes in wider]
        pairs = []
        for rows in groups(self.chain):
            own = set(self.choice[rows]) - {""}
            scopes: list[set[Any]] = [own, {x for x in offered if offered[x][rows].any()}]
            scopes += [sets[codes[rows[0]]] for sets, codes in zip(chosen, wider, strict=True)]
            scopes += [{"0", "1"}, {*own, *(f"not_{x}" for x in own)}]
            pairs.append(sorted(next(s for s in scopes if len(s) == 2 and own <= s)))
        return np.array(pairs)[self.chain]

    def sessions(self, factors: Iterable[str]) -> list[Session]:
        """The sessions in order of participant and level, with the columns `factors`."""
        n = len(self.table)
        records = np.zeros(n, trial_type(self.paradigm))
        records["choice"] = np.where(self.chose, self.choice == self.options[:, 1], -1)
        records["scored"] = self.chose & ~is_true(self.table, "excluded")
        records["learns"] = self.learns
        records["first"][np.unique(self.chain, return_index=True)[1]] = 1
        for name, values in self.numbers.items():
            records[name] = np.where(self.learns | (name in self.paradigm.inputs), values, np.nan)
        labels = {column: self.factor(column) for column in factors}
        blocks = combine(n, self.episode, self.factor("block"), self.factor("condition"))
        ranges = [self._outcome_range(records[rows]) for rows in groups(self.person)]
        sessions = []
        for rows in groups(combine(n, self.person, *self.levels)):
            trials, person = records[rows], self.person[rows[0]]
            trials["chain"] = combine(len(rows), self.chain[rows])
            sessions.append(
                Session(
                    participant_id=self.ids[person],
                    level=tuple(str(level[rows[0]]) for level in self.levels),
                    rows=rows,
                    trials=trials,
                    options=self.options[rows],
                    blocks=combine(len(rows), blocks[rows]),
                    factors={column: values[rows] for column, values in labels.items()},
                    outcome_range=ranges[person],
                )
            )
        return sessions

    def _outcome_range(self, records: np.ndarray) -> tuple[float, float]:
        names = [name for name in self.paradigm.outcomes if name not in self.paradigm.derived]
        seen = np.array([records[name][records["learns"] == 1] for name in names])
        return (float(seen.min()), float(seen.max())) if seen.size else (0.0, 1.0)
