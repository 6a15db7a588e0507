"""The signals that other parameters and other models would have given."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from socialrl import behavior
from socialrl.behavior.analyses.people import model_parameters
from socialrl.behavior.comparison import evidence_table
from socialrl.behavior.model import Sign
from socialrl.config.behavior import Behavior
from socialrl.errors import UserError

# Log evidences that differ by less are those of algebraically equal models.
_TIE = 1e-3


@dataclass(frozen=True)
class Learners:
    """A study's fitted models."""

    trials: pd.DataFrame
    fits: pd.DataFrame
    in_use: str
    settings: Behavior

    @cached_property
    def models(self) -> dict[str, behavior.Model]:
        return behavior.load_models(self.settings)

    def signal_names(self, model: str) -> set[str]:
        return {"p_choice", *self.models[model].signals}

    def lacking(self, model: str, columns: Collection[str]) -> list[str]:
        """Which of the columns are signals of the model in use, and not of this one."""
        own = self.signal_names(self.in_use) - self.signal_names(model)
        return sorted(own.intersection(columns))

    def runner_up(self) -> str | None:
        """The most frequent model that differs from the one in use."""
        evidence = evidence_table(self.fits, list(self.models))
        same = np.isclose(evidence, evidence[[self.in_use]], rtol=0, atol=_TIE).all(axis=0)
        if same.all():
            return None
        return str(behavior.select(evidence)["frequency"].round(6)[~same].idxmax())

    def signals(self, model: str, columns: Collection[str]) -> pd.DataFrame:
        """A row per trial, with those columns that are signals or parts of a prediction error."""
        table = behavior.signals(self.trials, self.fits, model, self.settings)
        kept = table[sorted(self.signal_names(model).intersection(columns))]
        parts = {name for pair in self.models[model].prediction_errors.values() for name in pair}
        return kept.join(self.trials[sorted(parts.intersection(columns) - set(kept))])

    def by_person(self, trialwise: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Each participant's rows, with the `trial` that joins them to events."""
        numbered = trialwise.assign(trial=self.trials["trial"])
        return dict(iter(numbered.groupby(self.trials["participant_id"])))

    def at_median(self, columns: Collection[str]) -> dict[str, pd.DataFrame]:
        """Everyone's signals at the group's medians (within each level of `fit_by`).

        A parameter that is +1 or -1 stays each person's own: it has no typical value. Whoever's
        trials lead the medians to an impossible belief is absent.
        """
        rows, names = model_parameters(self.fits, self.in_use, self.settings)
        declared = self.models[self.in_use].parameters
        names = [name for name in names if not isinstance(declared.get(name), Sign)]
        levels = [rows[column] for column in ("model", *self.settings.fit_by)]
        fits = self.fits.loc[rows.index].copy()
        fits[names] = rows[names].groupby(levels).transform("median")
        return self._signals_if_possible(fits, columns)

    def _signals_if_possible(
        self, fits: pd.DataFrame, columns: Collection[str]
    ) -> dict[str, pd.DataFrame]:
        """Everyone at once, or else by halves, down to those who fail."""
        ids = fits["participant_id"].unique()
        some = replace(self, trials=self.trials[self.trials["participant_id"].isin(ids)], fits=fits)
        try:
            return some.by_person(some.signals(self.in_use, columns))
        except UserError:
            if len(ids) == 1:
                return {}
        first = fits["participant_id"].isin(ids[: len(ids) // 2])
        halves = [self._signals_if_possible(fits[half], columns) for half in (first, ~first)]
        return halves[0] | halves[1]

    def pseudo_r2(self) -> pd.Series:
        """Of the model in use, by participant."""
        own = self.fits[self.fits["model"] == self.in_use]
        return own.groupby("participant_id")["pseudo_r2"].mean()
