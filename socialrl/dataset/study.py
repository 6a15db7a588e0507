"""Reads a study and runs every check on it."""

import re
from pathlib import Path

import pandas as pd

from socialrl.bids import generated_by
from socialrl.config import Config
from socialrl.dataset.checks import check_analyses, check_preprocessing
from socialrl.dataset.events import read_trials_and_events
from socialrl.dataset.findings import Findings
from socialrl.dataset.folders import open_folders, results_problems
from socialrl.dataset.participants import (
    check_covariates,
    participants_path,
    read_svo,
    with_constants,
)
from socialrl.dataset.people import find_people
from socialrl.dataset.records import Study
from socialrl.dataset.runs import Scans, read_runs
from socialrl.errors import UserError
from socialrl.first_level import RunInputs
from socialrl.results import EXCLUSION_COLUMNS
from socialrl.tables import typed


def load_study(config: Config, *, ants_on_path: bool = True) -> Study:
    """Read tables and headers, never voxels. One `UserError` lists every problem that is found.

    Pass `ants_on_path=False` if preprocessing jobs get ANTs from an environment of their own.
    """
    found = Findings()
    with found.collecting():
        found.problems += results_problems(config, input_files(config))
    with found.collecting():
        study, inputs = _read(config, found)
        check_preprocessing(config, study, ants_on_path, found)
        check_analyses(config, study, inputs, found)
    found.raise_problems()
    return study


def _read(config: Config, found: Findings) -> tuple[Study, list[RunInputs]]:
    raw, derived, task = open_folders(config, found)
    people = find_people(config, raw, derived, found)
    trials, events = read_trials_and_events(config, people, mentioned(config), found)
    scans, ids = Scans(), people.ids
    if config.first_level and (derived or config.preprocess):
        scans = read_runs(config, config.first_level, people, events, found)
        ids = list(scans.runs)
    if not ids and not found.problems:
        raise UserError(
            "Nobody is left to analyse. Check the rules under `exclude`, and `filters`."
        )
    if trials is not None:
        trials = trials[trials["participant_id"].isin(ids)].reset_index(drop=True)

    table = people.table[people.table["participant_id"].isin(ids)]
    covariates = mentioned(config, "group", "behavior_analyses", "roi_analyses")
    if path := participants_path(config):
        check_covariates(table, covariates, path, found)
    participants = typed(table.sort_values("participant_id").reset_index(drop=True))
    if trials is not None and config.behavior and config.behavior.table:
        participants = with_constants(participants, trials, covariates)
    svo_tables = read_svo(config, people.roster, ids, people.excluded, found)

    exclusions = pd.DataFrame(people.exclusions + scans.exclusions, columns=EXCLUSION_COLUMNS)
    study = Study(
        participants=participants,
        trials=trials,
        svo_tables=svo_tables,
        runs=scans.runs,
        excluded_runs=scans.excluded,
        exclusions=exclusions.sort_values("participant_id", kind="stable", ignore_index=True),
        task=task,
        simulated=is_simulated(config),
        notes=found.notes,
    )
    return study, scans.inputs


def is_simulated(config: Config) -> bool:
    table = config.behavior.table if config.behavior else None
    folders = [config.bids, config.derivatives, *(table.parents if table else ())]
    return any("socialrl.simulate" in generated_by(folder) for folder in folders if folder)


def input_files(config: Config) -> list[Path]:
    settings = config.model_dump(exclude={"results"})
    return [value for value in _leaves(settings) if isinstance(value, Path)]


def mentioned(config: Config, *sections: str) -> set[str]:
    """The words in the settings of some sections; by default of all but the columns' mapping."""
    settings = config.model_dump(
        include=set(sections) or None, exclude={"behavior": {"columns"}}, exclude_defaults=True
    )
    texts = [value.lower() for value in _leaves(settings) if isinstance(value, str)]
    return {*texts, *re.findall(r"\w+", " ".join(texts))}


def _leaves(value: object) -> list[object]:
    if not isinstance(value, dict | list):
        return [value]
    parts = value.values() if isinstance(value, dict) else value
    return [leaf for part in parts for leaf in _leaves(part)]
