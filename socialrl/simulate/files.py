"""Writes simulated data as BIDS, with derivatives named as fMRIPrep names them."""

import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from isal import igzip

from socialrl import __version__
from socialrl.simulate import physiology
from socialrl.simulate.scans import SPACE, Brain
from socialrl.tables import write_table


def write_description(folder: Path, name: str, kind: str) -> None:
    """`GeneratedBy` is how the analysis knows to mark its results as simulated."""
    _write_json(
        folder / "dataset_description.json",
        Name=f"SIMULATED {name}",
        BIDSVersion="1.10.0",
        DatasetType=kind,
        GeneratedBy=[{"Name": "socialrl.simulate", "Version": __version__}],
    )


def write_recording(stem: Path, body: physiology.Body) -> None:
    _write_json(
        Path(f"{stem}_physio.json"),
        SamplingFrequency=physiology.SAMPLING_HZ,
        StartTime=-physiology.LEAD_SECONDS,
        Columns=["cardiac", "respiratory"],
    )
    samples = np.rint(1000 * body.recording).astype(int).tolist()
    text = "".join(f"{ecg}\t{belt}\n" for ecg, belt in samples)
    Path(f"{stem}_physio.tsv.gz").write_bytes(igzip.compress(text.encode(), mtime=0))


def write_preprocessed(
    stem: Path,
    series: np.ndarray,
    brain: Brain,
    confounds: pd.DataFrame,
    tr: float,
    start_time: float,
) -> None:
    """`stem` is the run's path up to its last raw entity, such as `.../sub-01_task-x_run-1`."""
    _write_json(
        Path(f"{stem}_space-{SPACE}_desc-preproc_bold.json"),
        RepetitionTime=tr,
        SliceTimingCorrected=True,
        StartTime=start_time,
    )
    write_table(confounds, Path(f"{stem}_desc-confounds_timeseries.tsv"))
    for name, data in (("preproc_bold", series), ("brain_mask", brain.mask.astype(np.uint8))):
        image = nib.Nifti1Image(data, brain.affine)
        image.header.set_xyzt_units("mm", "sec")
        image.header["pixdim"][4] = tr
        image.header["descrip"] = b"SIMULATED by socialrl"
        path = Path(f"{stem}_space-{SPACE}_desc-{name}.nii.gz")
        path.write_bytes(igzip.compress(image.to_bytes(), compresslevel=1, mtime=0))


def _write_json(path: Path, **content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, indent=2) + "\n")
