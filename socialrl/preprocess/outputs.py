"""The names of what is written, which are fMRIPrep's."""

from dataclasses import dataclass
from pathlib import Path

from socialrl.config.preprocess import Preprocess
from socialrl.preprocess.template import output_space


@dataclass(frozen=True)
class AnatomyFiles:
    """The images are all on the grid of the preprocessed BOLD."""

    t1w: Path
    mask: Path
    tissues: Path
    """Labels as in fMRIPrep: 1 grey matter, 2 white matter, 3 fluid."""
    template: Path
    quality: Path
    """A row per check of the T1w and of each run: scan, measure, value, threshold, passed."""


@dataclass(frozen=True)
class RunFiles:
    bold: Path
    sidecar: Path
    mask: Path
    boldref: Path
    """The mean of the steady-state scans."""
    confounds: Path
    confounds_sidecar: Path


def anatomy_files(t1w: Path, settings: Preprocess, folder: Path) -> AnatomyFiles:
    stem, space = _stem(t1w, folder, "anat"), f"space-{output_space(settings)}"
    return AnatomyFiles(
        t1w=Path(f"{stem}_{space}_desc-preproc_T1w.nii.gz"),
        mask=Path(f"{stem}_{space}_desc-brain_mask.nii.gz"),
        tissues=Path(f"{stem}_{space}_dseg.nii.gz"),
        template=Path(f"{stem}_{space}_desc-template_T1w.nii.gz"),
        quality=Path(f"{stem}_desc-registration_qc.tsv"),
    )


def run_files(bold: Path, settings: Preprocess, folder: Path) -> RunFiles:
    stem, space = _stem(bold, folder, "func"), f"space-{output_space(settings)}"
    return RunFiles(
        bold=Path(f"{stem}_{space}_desc-preproc_bold.nii.gz"),
        sidecar=Path(f"{stem}_{space}_desc-preproc_bold.json"),
        mask=Path(f"{stem}_{space}_desc-brain_mask.nii.gz"),
        boldref=Path(f"{stem}_{space}_boldref.nii.gz"),
        confounds=Path(f"{stem}_desc-confounds_timeseries.tsv"),
        confounds_sidecar=Path(f"{stem}_desc-confounds_timeseries.json"),
    )


def _stem(raw: Path, folder: Path, datatype: str) -> Path:
    *entities, _suffix = raw.name.split("_")
    parents = [entity for entity in entities if entity.startswith(("sub-", "ses-"))]
    return folder.joinpath(*parents, datatype, "_".join(entities))
