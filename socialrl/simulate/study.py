"""Writes a whole simulated study: FOLDER/bids and, if it has scans, FOLDER/fmriprep."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from socialrl.seeds import random_stream
from socialrl.simulate import advice, files, scans, self_other, social_feedback
from socialrl.simulate.design import Design, Effect, Size
from socialrl.simulate.physiology import simulate_body
from socialrl.tables import write_table

DESIGNS = {
    "advice": advice.DESIGN,
    "self_other": self_other.DESIGN,
    "social_feedback": social_feedback.DESIGN,
}
TR = 2.5
START_TIME = 1.216
"""The middle of 37 slices, to which slice timing is corrected."""
BETWEEN_PEOPLE_SD = 0.3


def simulate_study(
    folder: Path, study: str, size: Size | None = None, effect: float = 1, seed: int = 0
) -> None:
    """`effect` scales every planted effect: with 0, nothing is planted."""
    for _ in write_participants(folder, study, size, effect, seed):
        pass


def write_participants(
    folder: Path, study: str, size: Size | None = None, effect: float = 1, seed: int = 0
) -> Iterator[str]:
    """`simulate_study`, yielding each participant's ID for a progress bar."""
    design = DESIGNS[study]
    size = size or design.demo
    people = design.people(size.participants, random_stream(seed, "people"))
    people.insert(0, "participant_id", [f"sub-{n + 1:02d}" for n in range(len(people))])
    files.write_description(folder / "bids", study, "raw")
    write_table(people.drop(columns=list(design.hidden_traits)), folder / "bids/participants.tsv")
    if design.effects:
        files.write_description(folder / "fmriprep", study, "derivative")
    for _, person in people.iterrows():
        rng = random_stream(seed, "person", person["participant_id"])
        _write_person(folder, design, size, person, effect, rng)
        yield person["participant_id"]


def _write_person(
    folder: Path,
    design: Design,
    size: Size,
    person: pd.Series,
    effect: float,
    rng: np.random.Generator,
) -> None:
    name = person["participant_id"]
    trials = design.play(person, size.trials, rng)
    saved = trials[list(design.columns)].rename(columns=design.columns)
    if design.write_extras:
        design.write_extras(folder / "bids", person, rng)
    if not design.effects:
        write_table(saved, folder / f"bids/{name}/beh/{name}_task-{design.task}_beh.tsv")
        return
    brain = scans.template_brain(size.voxel_mm)
    effects = [
        Effect(e.region, e.signal, effect * e.size + rng.normal(0, BETWEEN_PEOPLE_SD))
        for e in design.effects(person)
    ]
    for label, run in trials.groupby("run"):
        stem = f"{name}/func/{name}_task-{design.task}_{label}"
        write_table(saved.loc[run.index], folder / f"bids/{stem}_events.tsv")
        n_scans = int((run["outcome_onset"].max() + 16) / TR)
        times = START_TIME + TR * np.arange(n_scans)
        body = simulate_body(times, n_scans * TR, rng)
        files.write_recording(folder / "bids" / stem, body)
        # Seeing a trial and its outcome moves the whole brain a little, whatever was learnt.
        seen = scans.response(times, run["onset"], 0.2, 2)
        seen += scans.response(times, run["outcome_onset"], 0.5)
        planted = [(seen, np.ones_like(brain.baseline))]
        for e in effects:
            centred = run[e.signal] - run[e.signal].mean()
            heights = (centred / trials[e.signal].std()).fillna(0).to_numpy()
            course = scans.response(times, run["outcome_onset"], heights)
            planted.append((course, e.size * brain.regions[e.region]))
        confounds = scans.simulate_confounds(n_scans, rng)
        series = scans.simulate_series(brain, planted, confounds, body, rng)
        files.write_preprocessed(
            folder / "fmriprep" / stem, series, brain, confounds, TR, START_TIME
        )
