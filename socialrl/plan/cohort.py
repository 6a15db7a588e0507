"""The people that jobs are made for, once the rules that need no fit have been applied."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from socialrl.behavior import analyses, svo
from socialrl.config import Config
from socialrl.dataset import Study
from socialrl.errors import UserError
from socialrl.jobs.job import Job
from socialrl.results import Person


@dataclass(frozen=True)
class Cohort:
    config: Config
    study: Study
    people: list[Person]
    participants: pd.DataFrame
    trials: pd.DataFrame
    """With `excluded` marked. Empty without a `behavior` section."""
    svo_scores: pd.DataFrame
    exclusions: pd.DataFrame

    def job(
        self,
        step: partial[None],
        key: str = "study",
        needs: Sequence[Job | None] = (),
        reads: Sequence[Path | None] = (),
        also: object = None,
        memory_mb: float = 0,
        cpu_seconds: float = 0,
    ) -> Job:
        """A job of the rule that is named after the step."""
        needed, files = list(filter(None, needs)), list(filter(None, reads))
        rule, simulated = step.func.__name__, self.study.simulated
        return Job(rule, key, step, needed, files, also, simulated, memory_mb, cpu_seconds)


def select_cohort(config: Config, study: Study) -> Cohort:
    scores = svo.score(study.svo_tables)
    trials, found = pd.DataFrame(), [study.exclusions, svo.exclusions(scores, config.exclude)]
    if config.behavior and study.trials is not None:
        trials, by_rule = analyses.trial_exclusions(study.trials, config.exclude, config.behavior)
        found.append(by_rule)
    exclusions = pd.concat(found, ignore_index=True)[study.exclusions.columns]
    gone = set(exclusions.loc[exclusions["scope"] == "participant", "participant_id"])

    def remaining(table: pd.DataFrame) -> pd.DataFrame:
        return table[~table["participant_id"].isin(gone)].reset_index(drop=True)

    participants = remaining(study.participants)
    if participants.empty:
        raise UserError("Nobody is left to analyse. Check the rules under `exclude`.")
    people = [Person(one, study.task) for one in participants["participant_id"]]
    trials = remaining(trials) if len(trials) else trials
    return Cohort(config, study, people, participants, trials, scores, exclusions)
