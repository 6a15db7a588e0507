"""A participant's designs, and the one pass over their BOLD."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd

from socialrl import first_level, physio, results
from socialrl.config.exclude import Exclude
from socialrl.config.first_level import FirstLevel
from socialrl.config.physio import Physio
from socialrl.dataset import Run, preprocessed_runs, with_signals
from socialrl.errors import UserError
from socialrl.jobs.workspace import Workspace
from socialrl.results import Person
from socialrl.steps.regions import read_rois


@dataclass(frozen=True)
class StoredSeries:
    """What it takes to model a person's ROI series again, without their BOLD."""

    inputs: list[first_level.RunInputs]
    design: first_level.Design
    series: list[pd.DataFrame]


def read_series(work: Workspace, person: Person) -> StoredSeries:
    return pickle.loads((work.results / person.stored("series.pickle")).read_bytes())


def glm(
    work: Workspace,
    *,
    person: Person,
    runs: list[Run],
    settings: FirstLevel,
    physiology: Physio | None,
    signals: list[str],
    rois: list[str],
    motion_rules: Exclude | None,
) -> None:
    """`motion_rules` are given for raw scans, whose motion was unknown when planning."""
    if signals and not work.has(person.file("signals.tsv")):  # Their fits excluded them.
        return
    if motion_rules:
        runs = preprocessed_runs(work.results / results.PREPROCESSED, person.id, runs)
    confounds = {
        r.label: first_level.read_confounds(r.confounds, r.n_scans, settings) for r in runs
    }
    if motion_rules:
        excluded = first_level.motion_exclusions(person.id, confounds, motion_rules)
        work.write(person.file("exclusions.tsv"), excluded)
        if (excluded["scope"] == "participant").any():
            return
        runs = [run for run in runs if run.label not in set(excluded["level"])]

    trialwise = _read_signals(work, person, settings, signals) if signals else None
    inputs = [
        first_level.RunInputs(
            run.label,
            run.events if trialwise is None else with_signals(run.events, trialwise),
            run.tr,
            run.n_scans,
            run.start_time,
            confounds[run.label],
            _retroicor(work, person, run, physiology) if physiology else None,
        )
        for run in runs
    ]
    design = first_level.make_design(inputs, settings, signals)
    fitted = first_level.fit_participant(
        [run.bold for run in runs],
        design,
        work.results / results.MASK,
        settings,
        read_rois(work, rois),
        work.threads,
    )

    fitted.model.save(work.output(person.stored("voxels.npz")))
    fitted.series_model.save(work.output(person.stored("rois.npz")))
    stored = StoredSeries(inputs, design, fitted.series)
    work.output(person.stored("series.pickle")).write_bytes(pickle.dumps(stored))
    for run, columns, series in zip(runs, design.runs, fitted.series, strict=True):
        clock = {"RepetitionTime": run.tr, "StartTime": run.start_time}
        task = list(columns.task)
        work.write(person.file("design.tsv", run.label), columns.matrix, Task=task, **clock)
        if rois:
            work.write(person.file("desc-rois_timeseries.tsv", run.label), series, **clock)
    _write_quality(work, person, fitted)


def _read_signals(
    work: Workspace, person: Person, settings: FirstLevel, signals: list[str]
) -> pd.DataFrame:
    """With `use: best`, `signals` are those of any model, and the winner may lack some."""
    trialwise = work.read(person.file("signals.tsv"))
    wanted = {m.column for event in settings.events.values() for m in event.modulators}
    if lacking := sorted(wanted.intersection(signals).difference(trialwise)):
        model = work.read_json(person.file("signals.json"))["Model"]
        raise UserError(
            f"The best model, {model}, has no signal {lacking[0]!r} to modulate by. Name a model "
            "that has it in `behavior.use`, or choose other modulators."
        )
    return trialwise


def _retroicor(work: Workspace, person: Person, run: Run, settings: Physio) -> pd.DataFrame:
    made = physio.regressors(run.recordings, run.frame_times, run.tr, settings)
    work.write(person.qc(f"{run.label}_beats.tsv"), made.beats)
    work.write(person.qc(f"{run.label}_breathing.tsv"), made.breathing)
    work.write(person.qc(f"{run.label}_faults.tsv"), made.faults, Notes=made.notes)
    return made.regressors


def _write_quality(work: Workspace, person: Person, fitted: first_level.BoldFit) -> None:
    quality = fitted.quality
    for name in ("mean", "tsnr", "physiological_share"):
        if (volume := getattr(quality, name)) is not None:
            work.write_image(person.qc(f"{name}.nii.gz"), volume, fitted.model.affine)
    for name in ("scans", "rois", "autocorrelation"):
        work.write(person.qc(f"{name}.tsv"), getattr(quality, name))
    np.save(work.output(person.qc("carpet.npy")), quality.carpet.astype(np.float16))
