"""What can be said before running, from headers and sidecars alone."""

import shutil
from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Any

from nibabel.affines import voxel_sizes

from socialrl.config.preprocess import Preprocess
from socialrl.errors import UserError
from socialrl.images import load_image, same_grid
from socialrl.preprocess.scans import RawRun

PROGRAMS = ("antsRegistration", "N4BiasFieldCorrection", "Atropos")
MIN_SCANS = 10
_PHASE_AXES = ("i", "j", "k", "i-", "j-", "k-")
_HEAD_EXTENT_MM = (100, 600)


def problems(settings: Preprocess, *, ants_on_path: bool = True) -> list[str]:
    """Faults in the set-up. Pass `ants_on_path=False` if jobs get ANTs from their environment."""
    found = []
    if ants_on_path and (missing := [name for name in PROGRAMS if not shutil.which(name)]):
        found.append(
            f"`preprocess: ants` needs ANTs, and {missing[0]} is not on PATH. Install it with "
            "`micromamba create -n ants -c conda-forge ants=2.6.5` (or conda) and add that "
            "environment's bin folder to PATH, or run with `--software-deployment-method conda`."
        )
    if template := settings.template:
        try:
            images = [load_image(path) for path in (template.t1w, template.mask) if path]
        except UserError as error:
            return [*found, f"preprocess.template: {error}"]
        if any(prod(image.shape[3:]) > 1 for image in images):
            found.append("preprocess.template: `t1w` and `mask` must each be a single volume.")
        elif not same_grid(images[0], images[-1]):
            found.append(
                f"preprocess.template: {template.mask} is not on the grid of {template.t1w}. "
                "Give the mask of the same resolution."
            )
    return found


def scan_problems(participant_id: str, t1w: Path | None, runs: Sequence[RawRun]) -> list[str]:
    """Faults in one participant's raw scans."""
    found = []
    if t1w is None:
        found.append(
            f"{participant_id} has no T1w, which `preprocess: ants` needs. Add "
            f"{participant_id}/anat/{participant_id}_T1w.nii.gz, or exclude this participant."
        )
    else:
        found += _image_problems(t1w, series=False)
    for run in runs:
        found += _image_problems(run.bold, series=True)
        found += [f"{run.bold}: in its sidecar, {fault}" for fault in _sidecar_faults(run.sidecar)]
    return found


def _image_problems(path: Path, series: bool) -> list[str]:
    try:
        image = load_image(path)
    except UserError as error:
        return list(error.problems)
    found, n_volumes = [], prod(image.shape[3:])
    if series and n_volumes == 1:
        found.append("this is a single 3D volume, where a 4D series belongs. Join the run's scans.")
    elif series and n_volumes < MIN_SCANS:
        found.append(f"it has {n_volumes} scans, and needs {MIN_SCANS}. Leave aborted runs out.")
    elif not series and n_volumes > 1:
        found.append(f"it has {n_volumes} volumes, and a T1w is one. Keep one, or average them.")
    extent = voxel_sizes(image.affine) * image.shape[:3]
    if not _HEAD_EXTENT_MM[0] <= extent.max() <= _HEAD_EXTENT_MM[1] or extent.min() < 30:
        found.append(
            f"it spans {' x '.join(f'{side:.3g}' for side in extent)} mm, which cannot be "
            "registered to a human brain. Check the voxel sizes in its header."
        )
    return [f"{path}: {fault}" for fault in found]


def _sidecar_faults(sidecar: dict[str, Any]) -> list[str]:
    found = [
        f"{key} is {sidecar[key]!r}. Use one of {', '.join(_PHASE_AXES)}."
        for key in ("PhaseEncodingDirection", "PhaseEncodingAxis")
        if sidecar.get(key) and sidecar[key] not in _PHASE_AXES
    ]
    tr = sidecar.get("RepetitionTime")
    if not isinstance(tr, int | float) or not tr > 0:
        return [*found, "RepetitionTime is missing or not a positive number. Give it in seconds."]
    times = {
        "SliceTiming": sidecar.get("SliceTiming") or [],
        "DelayTime": [sidecar.get("DelayTime", 0)],
    }
    for key, values in times.items():
        if not isinstance(values, list) or not all(
            isinstance(time, int | float) and 0 <= time <= tr for time in values
        ):
            found.append(f"{key} does not lie between 0 and the TR, {tr:g} s. Give it in seconds.")
    return found
