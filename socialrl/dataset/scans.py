"""A run's clock and grid, from its header and sidecars."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from socialrl import first_level
from socialrl.bids import Layout, label_of
from socialrl.dataset.findings import listing
from socialrl.dataset.records import Run
from socialrl.dataset.run_files import Files
from socialrl.errors import UserError
from socialrl.images import load_image, same_grid
from socialrl.tables import require_file

SECONDS_PER_UNIT = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}
MAX_TR_SECONDS = 60
TR_TOLERANCE_SECONDS = 1e-3


def describe_run(files: Files, label: str, events: pd.DataFrame) -> Run:
    config, one = files.config, files.participant_id
    timing = config.timing
    scan = files.bold(label)
    image = _open_series(scan.path)
    raw = files.raw.sidecar(one, scan.entities)
    derived = files.derived.sidecar(one, scan.entities) if files.derived else {}
    tr = timing.tr or _repetition_time(scan.path, image, raw | derived)
    start_time = timing.start_time
    if start_time is None:
        start_time = _start_time(scan.path, raw, derived, tr) if files.derived else 0.0
    elif config.preprocess:
        raise UserError("timing.start_time: with `preprocess`, that stage sets it. Remove it.")
    elif start_time > tr:
        raise UserError(f"timing.start_time: {start_time:g} s is more than the TR, {tr:g} s.")
    if mask := files.mask(scan):
        require_file(mask)
        load_image(mask)
    extra = first_level.confound_files(config.first_level, scan.path) if config.first_level else []
    return Run(
        label,
        scan.path,
        tr,
        start_time,
        int(image.shape[3]),
        tuple(map(int, image.shape[:3])),
        image.affine,
        events,
        mask,
        [*files.confounds(label), *extra],
        files.recordings(label),
        raw | derived | {"RepetitionTime": tr},
        files.t1w() if config.preprocess else None,
    )


def preprocessed_runs(folder: Path, participant_id: str, runs: list[Run]) -> list[Run]:
    """The raw runs of a study with `preprocess`, as that stage has written them into `folder`."""
    layout = Layout.scan(folder, "preprocess", only=participant_id)
    bolds, masks, tables = (
        {label_of(file.entities): file for file in layout.of(participant_id, kind)}
        for kind in ("bold", "mask", "confounds")
    )
    finished = []
    for run in runs:
        if not all(run.label in made for made in (bolds, masks, tables)):
            raise UserError(f"{folder}: {participant_id}_{run.label} is not there. Run again.")
        bold = bolds[run.label]
        image = _open_series(bold.path)
        sidecar = layout.sidecar(participant_id, bold.entities)
        finished.append(
            replace(
                run,
                bold=bold.path,
                start_time=_start_time(bold.path, {}, sidecar, run.tr),
                n_scans=int(image.shape[3]),
                shape=tuple(map(int, image.shape[:3])),
                affine=image.affine,
                mask=masks[run.label].path,
                confounds=[tables[run.label].path, *run.confounds],
                sidecar=sidecar,
            )
        )
    return finished


def grid_problems(runs: list[Run]) -> list[str]:
    """Maps are compared voxel by voxel, so every run needs the grid that most have."""
    if not runs:
        return []
    grids = [(run.shape, run.affine.round(2).tobytes()) for run in runs]
    usual = runs[grids.index(Counter(grids).most_common(1)[0][0])]
    return [
        f"{run.bold}: its grid ({_grid(run)}) differs from that of most runs, such as "
        f"{usual.bold.name} ({_grid(usual)}). Choose one resolution with `filters`, preprocess "
        "everyone to one space, or exclude the run."
        for run in runs
        if not same_grid(run, usual)
    ]


def _grid(run: Run) -> str:
    steps, origin = run.affine.diagonal()[:3], run.affine[:3, 3]
    shape = "x".join(map(str, run.shape))
    return f"{shape} voxels, steps {_millimetres(steps)} from {_millimetres(origin)}"


def _millimetres(values: Any) -> str:
    return listing(f"{value:g}" for value in values) + " mm"


def _open_series(path: Path) -> Any:
    require_file(path)
    image = load_image(path)
    if len(image.shape) < 4 or image.shape[3] < 2:
        raise UserError(f"{path}: holds one volume, not a series. Give the run's 4D image.")
    return image


def _seconds(path: Path, sidecar: dict, key: str) -> float:
    value = sidecar[key]
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise UserError(f"{path}: its sidecar has {key} {value!r}. Write a number of seconds.")
    return float(value)


def _repetition_time(path: Path, image: Any, sidecar: dict) -> float:
    if "RepetitionTime" not in sidecar:
        raise UserError(
            f"{path}: no JSON sidecar gives its RepetitionTime. Add one, or set `timing.tr`."
        )
    tr = _seconds(path, sidecar, "RepetitionTime")
    if not 0 < tr <= MAX_TR_SECONDS:
        raise UserError(
            f"{path}: its sidecar has RepetitionTime {tr:g}, which cannot be seconds. "
            "Correct it, or set `timing.tr`."
        )
    step = float(image.header.get_zooms()[3])
    unit = {8: "sec", 16: "msec", 24: "usec"}.get(int(image.header["xyzt_units"]) & 56, "unknown")
    # Tools that know nothing of time leave a step of 0, or of 1 without a unit.
    unset = step == 0 or (step == 1 and unit == "unknown")
    # The unit's label is often wrong, and the same digits in another unit are no disagreement.
    agrees = any(abs(step * f - tr) <= TR_TOLERANCE_SECONDS for f in SECONDS_PER_UNIT.values())
    if not (unset or agrees):
        raise UserError(
            f"{path}: the TR is {step * SECONDS_PER_UNIT[unit]:g} s in its header but {tr:g} s in "
            "its sidecar. Correct the wrong one, or set `timing.tr`."
        )
    return tr


def _start_time(path: Path, raw: dict, derived: dict, tr: float) -> float:
    """Slice-timing correction moves every scan's time; the onsets stay as they are."""
    if "StartTime" in derived:
        start = _seconds(path, derived, "StartTime")
        if not 0 <= start <= tr:
            raise UserError(
                f"{path}: its sidecar has StartTime {start:g}, which is not within the TR of "
                f"{tr:g} s. Correct it, or set `timing.start_time`."
            )
        return start
    # Older fMRIPrep corrects whenever it knows the slices' times, and does not record that it did.
    if derived.get("SliceTimingCorrected", bool(raw.get("SliceTiming"))):
        raise UserError(
            f"{path}: its slices were, or by fMRIPrep's default will have been, corrected for "
            "timing, but no sidecar gives the reference as StartTime. Set `timing.start_time`: "
            f"the middle of the slice times (about {tr / 2:g} s) for fMRIPrep, or 0 if uncorrected."
        )
    return 0.0
