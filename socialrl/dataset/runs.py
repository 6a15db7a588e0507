"""Every run's files and headers, checked, and the rules that exclude runs."""

from dataclasses import dataclass, field

import pandas as pd

from socialrl import first_level, physio
from socialrl.config import Config
from socialrl.config.first_level import FirstLevel
from socialrl.dataset.events import EventsByRun
from socialrl.dataset.findings import Findings
from socialrl.dataset.people import People
from socialrl.dataset.records import Run, exclusion
from socialrl.dataset.run_files import Files
from socialrl.dataset.scans import describe_run, grid_problems
from socialrl.errors import UserError
from socialrl.tables import require_file


@dataclass
class Scans:
    runs: dict[str, list[Run]] = field(default_factory=dict)
    excluded: dict[str, list[Run]] = field(default_factory=dict)
    exclusions: list[dict] = field(default_factory=list)


def read_runs(
    config: Config, settings: FirstLevel, people: People, events: EventsByRun, found: Findings
) -> Scans:
    has_recordings = any(people.files[one].recording_files for one in people.ids)
    retroicor = first_level.uses_retroicor(settings, has_recordings)
    scans = Scans()
    for one in people.ids:
        files, own = people.files[one], Findings()
        runs: list[Run] = []
        left_out: list[Run] = []
        for label in files.labels:
            is_excluded = (one, label) in people.excluded_runs
            with (Findings() if is_excluded else own).collecting():
                run = describe_run(files, label, events.get((one, label), pd.DataFrame()))
                (left_out if is_excluded else runs).append(run)
        rules = _exclusions(config, settings, files, runs, own)
        found.problems += own.problems
        dropped = {row["level"] for row in rules}
        if any(row["scope"] == "participant" for row in rules):
            dropped |= set(files.labels)
        else:
            scans.runs[one] = [run for run in runs if run.label not in dropped]
        if left_out := left_out + [run for run in runs if run.label in dropped]:
            scans.excluded[one] = left_out
        scans.exclusions += rules
        for run in scans.runs.get(one, []) if retroicor else []:
            with found.collecting():
                found.problems += _recording_problems(config, files, run)
    if not config.preprocess:
        found.problems += grid_problems([run for runs in scans.runs.values() for run in runs])
    return scans


def _exclusions(
    config: Config, settings: FirstLevel, files: Files, runs: list[Run], found: Findings
) -> list[dict]:
    """Checks the confounds too. Nobody is excluded for runs that are merely broken."""
    one, needed = files.participant_id, max(config.exclude.min_runs, 1)
    if config.preprocess:  # motion is measured later
        too_few = len(runs) < needed and not found.problems
        return [exclusion(one, "min_runs", value=len(runs), threshold=needed)] if too_few else []
    confounds = {}
    for run in runs:
        try:
            confounds[run.label] = first_level.read_confounds(run.confounds, run.n_scans, settings)
        except UserError as error:
            absent = files.missing(run.label, f"confounds table in {config.derivatives}")
            found.problems += (error if run.confounds else absent).problems
    with found.collecting():
        if not found.problems:
            return first_level.motion_exclusions(one, confounds, config.exclude).to_dict("records")
    return []


def _recording_problems(config: Config, files: Files, run: Run) -> list[str]:
    if not run.recordings and config.physio.bad_recordings == "error":
        return [
            f"{files.name(run.label)}: has no *_physio.tsv.gz in {config.bids}. Add it, list the "
            "run under `exclude.runs`, set `physio.bad_recordings: skip_signal`, or give "
            "`first_level.confounds` without `retroicor`."
        ]
    for path in run.recordings:
        require_file(path)
    return physio.problems(run.recordings, run.n_scans * run.tr, config.physio)
