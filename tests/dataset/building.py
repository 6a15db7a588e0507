"""Writes tiny studies for tests to break."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import yaml

from socialrl.config import load_config
from socialrl.dataset import load_study
from socialrl.errors import UserError

SPACE = "MNI152NLin2009cAsym"
N_SCANS, TR, N_TRIALS = 40, 2.0, 8
MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
AFFINE = np.diag([3.0, 3.0, 3.0, 1.0])
SETTINGS = {
    "bids": "bids",
    "derivatives": "fmriprep",
    "behavior": {"paradigm": "bandit"},
    "first_level": {"events": {"feedback": {"modulators": ["outcome"]}}},
}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pd.DataFrame):
        content.to_csv(path, sep="," if path.suffix == ".csv" else "\t", index=False, na_rep="n/a")
    else:
        path.write_text(json.dumps(content) if isinstance(content, dict) else content)
    return path


def write_image(path, shape=(3, 3, 3, N_SCANS), affine=AFFINE, tr=TR, unit="sec"):
    image = nib.Nifti1Image(np.ones(shape, np.uint8), affine)
    image.header.set_xyzt_units("mm", unit)
    image.header["pixdim"][4] = tr
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)


def write_recording(stem, seconds=N_SCANS * TR):
    write(
        Path(f"{stem}_physio.json"),
        {"SamplingFrequency": 50, "StartTime": 0, "Columns": ["cardiac", "respiratory"]},
    )
    Path(f"{stem}_physio.tsv.gz").write_bytes(gzip.compress(b"1\t2\n" * int(50 * seconds)))


def events_of(person, run, n_trials=N_TRIALS):
    random = np.random.default_rng([person, run])
    return pd.DataFrame(
        {
            "onset": 2.5 + 8 * np.arange(n_trials),
            "duration": 1,
            "choice": random.permutation(["left", "right"] * (n_trials // 2)),
            "outcome": random.permutation([0, 1] * (n_trials // 2)),
            "response_time": random.uniform(0.3, 1, n_trials).round(3),
        }
    )


def confounds_of(n_scans=N_SCANS, step_mm=0.01):
    table = pd.DataFrame(0.0, index=range(n_scans), columns=MOTION)
    return table.assign(trans_x=step_mm * np.arange(n_scans))


@dataclass
class Lab:
    """A folder with `bids`, `fmriprep` and a config. People are sub-01, sub-02, ..."""

    folder: Path

    def build(self, people=3, runs=2):
        write(self.folder / "bids/task-x_bold.json", {"RepetitionTime": TR})
        self.write_participants([f"sub-{n:02}" for n in range(1, people + 1)])
        for person in range(1, people + 1):
            for run in range(1, runs + 1):
                write(self.events(person, run), events_of(person, run))
                write(self.confounds(person, run), confounds_of())
                write(self.sidecar(person, run), {"SliceTimingCorrected": True, "StartTime": 0.9})
                write_image(self.bold(person, run))
                write_image(self.mask(person, run), (3, 3, 3))
        return self

    def write_participants(self, ids, **columns):
        table = {"participant_id": ids, "age": 20 + np.arange(len(ids)) ** 2, **columns}
        return write(self.folder / "bids/participants.tsv", pd.DataFrame(table))

    def raw(self, person, run):
        return self.folder / f"bids/sub-{person:02}/func/sub-{person:02}_task-x_run-{run:02}"

    def derived(self, person, run):
        return self.folder / f"fmriprep/sub-{person:02}/func/sub-{person:02}_task-x_run-{run}"

    def events(self, person=1, run=1):
        return Path(f"{self.raw(person, run)}_events.tsv")

    def confounds(self, person=1, run=1):
        return Path(f"{self.derived(person, run)}_desc-confounds_timeseries.tsv")

    def bold(self, person=1, run=1, entities=f"space-{SPACE}"):
        return Path(f"{self.derived(person, run)}_{entities}_desc-preproc_bold.nii.gz")

    def sidecar(self, person=1, run=1):
        return Path(f"{self.derived(person, run)}_space-{SPACE}_desc-preproc_bold.json")

    def mask(self, person=1, run=1):
        return Path(f"{self.derived(person, run)}_space-{SPACE}_desc-brain_mask.nii.gz")

    def rename(self, old, new, under="."):
        for path in list((self.folder / under).rglob(f"*{old}*")):
            path.rename(path.with_name(path.name.replace(old, new)))

    def remove(self, pattern):
        for path in list(self.folder.rglob(pattern)):
            path.unlink()

    def config(self, **changes):
        settings = {k: v for k, v in (SETTINGS | changes).items() if v is not None}
        return load_config(write(self.folder / "config.yaml", yaml.safe_dump(settings)))

    def load(self, **changes):
        return load_study(self.config(**changes))

    def problems(self, **changes):
        config = self.config(**changes)
        with pytest.raises(UserError) as raised:
            load_study(config)
        return [problem.replace(f"{self.folder}/", "") for problem in raised.value.problems]

    def problem(self, **changes):
        """The only problem: one fault must not set off others."""
        problems = self.problems(**changes)
        assert len(problems) == 1, problems
        return problems[0]


def says(message, *parts):
    assert all(part in message for part in parts), message
