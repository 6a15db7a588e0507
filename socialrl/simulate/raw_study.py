"""A small raw BIDS study in which two prediction errors drive two blobs at known places."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.affines import from_matvec

from socialrl.seeds import random_stream
from socialrl.simulate import files, scans
from socialrl.simulate.raw import raw_bold, raw_t1w
from socialrl.simulate.raw_head import voxel_centres
from socialrl.tables import write_table

TASK = "learning"
TR = 2.0
PEAKS_MM = {"pe_self": (-14.0, 10.0, -8.0), "pe_other": (10.0, 54.0, 0.0)}
"""The left ventral striatum and the right medial prefrontal cortex."""
_BLOB_SD_MM = 5.0
_PERCENT_PER_SD = 15.0  # of a unit-area response, which peaks at a fifth of this


def write_raw_study(
    bids: Path,
    n_participants: int = 3,
    n_scans: int = 40,
    voxel_mm: float = 4.0,
    distortion_mm: float = 0.0,
    seed: int = 0,
) -> None:
    """Each person has a T1w and one run, whose events have a column for each of `PEAKS_MM`."""
    names = [f"sub-{n + 1:02d}" for n in range(n_participants)]
    files.write_description(bids, "raw scans", "raw")
    write_table(pd.DataFrame({"participant_id": names}), bids / "participants.tsv")
    for name in names:
        (bids / name / "anat").mkdir(parents=True, exist_ok=True)
        raw_t1w(seed, name, voxel_mm / 2).image.to_filename(bids / f"{name}/anat/{name}_T1w.nii.gz")
        events, series, affine = planted_series(n_scans, random_stream(seed, "raw", "events", name))
        run = raw_bold(
            seed, name, "run-1", series, affine, voxel_mm=voxel_mm, distortion_mm=distortion_mm
        )
        stem = bids / f"{name}/func/{name}_task-{TASK}_run-1"
        write_table(events, f"{stem}_events.tsv")
        run.image.to_filename(f"{stem}_bold.nii.gz")
        Path(f"{stem}_bold.json").write_text(json.dumps(run.sidecar, indent=2))


def planted_series(
    n_scans: int, random: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The events, and the noiseless series and affine of a box around the blobs."""
    onsets = np.arange(6, n_scans * TR - 8, 5.0)
    events = pd.DataFrame({"onset": onsets + random.uniform(0, 2, len(onsets)), "duration": 0})
    affine = from_matvec(2 * np.eye(3), [-40, -16, -34])
    points = voxel_centres(affine, (39, 49, 31))
    series = np.full((*points.shape[:3], n_scans), 100.0)
    for signal, peak in PEAKS_MM.items():
        heights = random.normal(size=len(events))
        events[signal] = (heights - heights.mean()) / heights.std()
        course = scans.response(
            TR * (np.arange(n_scans) + 0.5), events["onset"], events[signal].to_numpy()
        )
        blob = np.exp(-np.sum((points - peak) ** 2, axis=-1) / (2 * _BLOB_SD_MM**2))
        series += _PERCENT_PER_SD * blob[..., None] * course
    return events, series, affine
