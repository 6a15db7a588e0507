"""How the time and memory of `socialrl check` grow with the number of participants."""

import gzip
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from benchmarks.table import show

N_RUNS, N_SCANS, N_TRIALS, N_COMPONENTS = 2, 300, 100, 150
MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]
CONFIG = """\
bids: bids
derivatives: fmriprep
behavior: {paradigm: bandit}
first_level:
  events:
    choice: {split_by: choice}
    outcome: {onset: outcome_onset, duration: 0, modulators: [pe]}
"""
# A new process, as for a user, so that start-up counts and the peak memory is the check's own.
MEASURE = """\
import resource, sys, time
from socialrl import config, dataset
started = time.process_time()
dataset.load_study(config.load_config(sys.argv[1]))
print(started, time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def write_study(folder: Path, n_people: int) -> Path:
    """Everyone has their own events. Scans and fMRIPrep-sized confounds are links to one file."""
    random = np.random.default_rng(0)
    image = nib.Nifti1Image(np.ones((4, 4, 4, N_SCANS), np.int16), np.eye(4))
    names = [*MOTION, *(f"a_comp_cor_{n:02}" for n in range(N_COMPONENTS))]
    confounds = pd.DataFrame(random.normal(0, 0.01, (N_SCANS, len(names))), columns=names)
    space = "space-MNI152NLin2009cAsym"
    shared = {
        f"{space}_desc-preproc_bold.nii.gz": gzip.compress(image.to_bytes()),
        f"{space}_desc-brain_mask.nii.gz": gzip.compress(image.slicer[..., 0].to_bytes()),
        f"{space}_desc-preproc_bold.json": json.dumps({"RepetitionTime": 2}).encode(),
        "desc-confounds_timeseries.tsv": confounds.to_csv(sep="\t", index=False).encode(),
    }
    for name, content in shared.items():
        (folder / name).write_bytes(content)
    for one in (f"sub-{n:04}" for n in range(n_people)):
        raw, derived = (folder / root / one / "func" for root in ("bids", "fmriprep"))
        raw.mkdir(parents=True)
        derived.mkdir(parents=True)
        for stem in (f"{one}_task-x_run-{run + 1}" for run in range(N_RUNS)):
            onsets = 5.5 * np.arange(N_TRIALS) + random.uniform(0, 1, N_TRIALS)
            events = pd.DataFrame({"onset": onsets, "duration": 1, "outcome_onset": onsets + 3})
            events[["choice", "outcome"]] = random.integers(2, size=(N_TRIALS, 2))
            events.round(3).to_csv(raw / f"{stem}_events.tsv", sep="\t", index=False)
            for name in shared:
                (derived / f"{stem}_{name}").symlink_to(folder / name)
    (folder / "config.yaml").write_text(CONFIG)
    return folder / "config.yaml"


def run(quick: bool) -> list[dict]:
    rows = []
    for n_people in (10, 100) if quick else (100, 1000):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-c", MEASURE, str(write_study(Path(folder), n_people))]
            imports, seconds, peak = map(float, subprocess.check_output(command).split())
        measure = f"check, {n_people:,} participants with {N_RUNS} runs"
        note = (
            f"{1000 * seconds / n_people / N_RUNS:.1f} ms a run, after {imports:.1f} s of imports"
        )
        peak_mb = peak / (1e6 if sys.platform == "darwin" else 1e3)
        rows += [
            {
                "measure": f"{measure}: CPU",
                "ours": seconds,
                "peer": None,
                "unit": "s",
                "note": note,
            },
            {"measure": f"{measure}: peak memory", "ours": peak_mb, "peer": None, "unit": "MB"},
        ]
    return rows


if __name__ == "__main__":
    show(run(quick="--quick" in sys.argv))
