"""Every run's files and headers, checked, and the rules that exclude runs."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from socialrl import first_level, physio
from socialrl.config import Config
from socialrl.config.first_level import FirstLevel
from socialrl.dataset.events import EventsByRun
from socialrl.dataset.findings import Findings, listing
from socialrl.dataset.people import People
from socialrl.dataset.records import Run, exclusion
from socialrl.dataset.run_files import Files
from socialrl.dataset.scans import describe_run, grid_problems, needs_run_masks
from socialrl.errors import UserError
from socialrl.tables import require_file


@dataclass
class Scans:
    runs: dict[str, list[Run]] = field(default_factory=dict)
    excluded: dict[str, list[Run]] = field(default_factory=dict)
    exclusions: list[dict] = field(default_factory=list)
    inputs: list[first_level.RunInputs] = field(default_factory=list)
    """What the designs of `runs` will be made from, as far as tables tell."""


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
        confounds = {} if config.preprocess else _read_confounds(settings, files, runs, own)
        rules = _exclusions(config, one, runs, confounds, own)
        found.problems += own.problems
        dropped = {row["level"] for row in rules}
        if any(row["scope"] == "participant" for row in rules):
            dropped |= set(files.labels)
        else:
            scans.runs[one] = [run for run in runs if run.label not in dropped]
        if left_out := left_out + [run for run in runs if run.label in dropped]:
            scans.excluded[one] = left_out
        scans.exclusions += rules
        for run in scans.runs.get(one, []):
            physiology = None
            if retroicor:
                names = physio.regressor_names(config.physio) if run.recordings else []
                physiology = pd.DataFrame(columns=names)
                with found.collecting():
                    found.problems += _recording_problems(config, files, run)
            timing = (run.tr, run.n_scans, run.start_time)
            scans.inputs.append(
                first_level.RunInputs(
                    files.name(run.label), run.events, *timing, confounds.get(run.label), physiology
                )
            )
    found.problems += _shared_files(scans.runs, retroicor)
    runs = [run for own in scans.runs.values() for run in own]
    if not config.preprocess:
        found.problems += grid_problems(runs)
    if runs and not config.preprocess and (settings.mask or needs_run_masks(config)):
        with found.collecting():  # one mask shows whether there are any
            masks = [run.mask for run in runs if run.mask][:1]
            first_level.default_mask(settings, config.space, runs[0], masks)
    return scans


def _shared_files(runs: dict[str, list[Run]], with_recordings: bool) -> list[str]:
    """Motion, breathing and heartbeats are one run's own, even where the row counts agree."""
    users: dict[Path, list[str]] = {}
    for one, own in runs.items():
        for run in own:
            for path in {*run.confounds, *(run.recordings if with_recordings else ())}:
                users.setdefault(path, []).append(f"{one}_{run.label}")
    return [
        f"{path}: would serve {listing(names, 3)}. Give each run its own file; in "
        "`first_level.confound_files`, write every entity that tells them apart, as in {run}."
        for path, names in sorted(users.items())
        if len(names) > 1
    ]


def _read_confounds(
    settings: FirstLevel, files: Files, runs: list[Run], found: Findings
) -> dict[str, first_level.Confounds]:
    confounds = {}
    for run in runs:
        try:
            confounds[run.label] = first_level.read_confounds(run.confounds, run.n_scans, settings)
        except UserError as error:
            absent = files.missing(run.label, f"confounds table in {files.config.derivatives}")
            found.problems += (error if run.confounds else absent).problems
    return confounds


def _exclusions(
    config: Config,
    one: str,
    runs: list[Run],
    confounds: dict[str, first_level.Confounds],
    found: Findings,
) -> list[dict]:
    """Nobody is excluded for runs that are merely broken."""
    if config.preprocess:  # motion is measured later
        needed = config.exclude.min_runs
        too_few = len(runs) < needed and not found.problems
        return [exclusion(one, "min_runs", value=len(runs), threshold=needed)] if too_few else []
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
