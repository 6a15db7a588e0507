"""A run's confounds table, with fMRIPrep's columns, from nipype's algorithms."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from nipype.algorithms import confounds as algorithms

from socialrl.preprocess.motion import Motion
from socialrl.preprocess.resample import Resampled
from socialrl.tables import write_table

MOTION_COLUMNS = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
N_COMPONENTS = 20
_HIGH_PASS_S = 128
_OUTLIER_FD_MM, _OUTLIER_STD_DVARS = 0.5, 1.5
_COMPCOR_MASKS = {"a": "combined", "c": "CSF", "w": "WM"}


@dataclass(frozen=True)
class ConfoundFiles:
    table: Path
    sidecar: Path


def write_confounds(tr: float, motion: Motion, resampled: Resampled) -> ConfoundFiles:
    with np.load(resampled.samples) as stored:
        samples = dict(stored)
    samples["combined"] = np.r_[samples["CSF"], samples["WM"]]
    signals = {"global_signal": "brain", "csf": "CSF", "white_matter": "WM"}
    means = {name: samples[region].mean(axis=0, dtype=float) for name, region in signals.items()}

    columns = _with_expansions(means | dict(zip(MOTION_COLUMNS, motion.parameters.T, strict=True)))
    columns["std_dvars"], columns["dvars"] = _dvars(samples["brain"])
    columns["framewise_displacement"] = _framewise_displacement(motion.parameters)
    components, descriptions = _compcor(samples, tr, motion.n_unsteady)

    scan = np.arange(len(motion.parameters))
    jerks = columns["framewise_displacement"] > _OUTLIER_FD_MM
    flagged = {
        "non_steady_state_outlier": scan[: motion.n_unsteady],
        "motion_outlier": scan[jerks | (columns["std_dvars"] > _OUTLIER_STD_DVARS)],
    }
    for name, scans in flagged.items():
        columns |= {f"{name}{i:02d}": (scan == at).astype(int) for i, at in enumerate(scans)}

    for name in MOTION_COLUMNS:
        descriptions[name] = {"Units": "mm" if name.startswith("trans") else "rad"}
    descriptions["framewise_displacement"] = {"Units": "mm"}
    files = ConfoundFiles(Path("confounds.tsv").absolute(), Path("confounds.json").absolute())
    write_table(pd.DataFrame(columns | components), files.table)
    files.sidecar.write_text(json.dumps(descriptions, indent=2))
    return files


def _with_expansions(series: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for name, values in series.items():
        change = np.diff(values, prepend=np.nan)
        columns |= {name: values, f"{name}_derivative1": change}
        columns |= {f"{name}_power2": values**2, f"{name}_derivative1_power2": change**2}
    return columns


def _framewise_displacement(parameters: np.ndarray) -> np.ndarray:
    np.savetxt("motion.txt", parameters)
    algorithms.FramewiseDisplacement(
        in_file="motion.txt", parameter_source="SPM", out_file="fd.txt"
    ).run()
    return np.r_[np.nan, np.loadtxt("fd.txt", skiprows=1)]


def _dvars(series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Standardised (Nichols 2013), and in tenths of a percent of the brain's median."""
    nib.Nifti1Image(series[:, None, None], np.eye(4)).to_filename("sample.nii")
    nib.Nifti1Image(np.ones((len(series), 1, 1)), np.eye(4)).to_filename("all.nii")
    standardised, plain, _ = algorithms.compute_dvars(
        "sample.nii", "all.nii", remove_zerovariance=True, variance_tol=1e-7
    )
    return np.r_[np.nan, standardised], np.r_[np.nan, plain]


def _compcor(
    samples: dict[str, np.ndarray], tr: float, n_unsteady: int
) -> tuple[dict[str, np.ndarray], dict[str, dict[str, Any]]]:
    """Anatomical CompCor (Behzadi et al. 2007) of the steady-state scans, after a high pass."""
    columns, descriptions = {}, {}
    for prefix, mask in _COMPCOR_MASKS.items():
        steady = samples[mask][:, None, None, n_unsteady:].astype(float)
        components, cosines, about = algorithms.compute_noise_components(
            steady,
            [nib.Nifti1Image(np.ones(steady.shape[:3]), np.eye(4))],
            components_criterion=N_COMPONENTS,
            filter_type="cosine",
            period_cut=_HIGH_PASS_S,
            repetition_time=tr,
        )
        # A short run has fewer than N_COMPONENTS to give.
        for i in np.flatnonzero(about["variance_explained"][:N_COMPONENTS] > 1e-12):
            name = f"{prefix}_comp_cor_{i:02d}"
            columns[name] = components[:, i]
            descriptions[name] = {
                "Method": "aCompCor",
                "Mask": mask,
                "Retained": True,
                "SingularValue": float(about["singular_value"][i]),
                "VarianceExplained": float(about["variance_explained"][i]),
                "CumulativeVarianceExplained": float(about["cumulative_variance_explained"][i]),
            }
    columns |= {f"cosine{i:02d}": cosine for i, cosine in enumerate(cosines.T)}
    return {name: np.pad(values, (n_unsteady, 0)) for name, values in columns.items()}, descriptions
