"""A run's clock and grid, from its header and sidecars."""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from socialrl import first_level, preprocess
from socialrl.bids import BidsFile, Layout, label_of
from socialrl.config import Config
from socialrl.config.timing import MAX_TR_SECONDS
from socialrl.dataset.findings import listing
from socialrl.dataset.records import Run
from socialrl.dataset.run_files import Files
from socialrl.errors import UserError
from socialrl.images import is_mni, load_image, same_grid
from socialrl.tables import require_file

SECONDS_PER_UNIT = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}
TR_TOLERANCE_SECONDS = 1e-3


def describe_run(files: Files, label: str, events: pd.DataFrame) -> Run:
    config, one = files.config, files.participant_id
    scan = files.bold(label)
    image = _open_series(scan.path)
    n_scans = int(image.shape[3])
    # A multi-echo run's sidecars have an entity that its preprocessed file lacks.
    source = files.raw_bold(label) if files.derived else None
    raw = files.raw.sidecar(one, (source or scan).entities)
    derived = files.derived.sidecar(one, scan.entities) if files.derived else {}
    tr = config.timing.tr or _repetition_time(scan.path, image, raw | derived)
    _check_even_spacing(scan.path, raw | derived, tr)
    start_time = _given_start_time(config, scan.path, tr, _volumes_cut(source, n_scans))
    if start_time is None:
        start_time = _start_time(scan.path, raw, derived, tr) if files.derived else 0.0
    if (mask := files.mask(scan)) and needs_run_masks(config):
        require_file(mask)
        load_image(mask)
    extra = first_level.confound_files(config.first_level, scan.path) if config.first_level else []
    return Run(
        label,
        scan.path,
        tr,
        start_time,
        n_scans,
        tuple(map(int, image.shape[:3])),
        image.affine,
        events,
        mask,
        [*files.confounds(label), *extra],
        files.recordings(label),
        raw | derived | {"RepetitionTime": tr},
        files.t1w() if config.preprocess else None,
    )


def needs_run_masks(config: Config) -> bool:
    given = config.first_level and config.first_level.mask
    return not (given or config.preprocess or is_mni(config.space))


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


def _check_even_spacing(path: Path, sidecar: dict, tr: float) -> None:
    """BIDS gives the volumes of a sparse or gated run their own times, in place of a TR."""
    if not (times := sidecar.get("VolumeTiming")):
        return
    with suppress(TypeError, ValueError):
        if np.allclose(times, tr * np.arange(len(times)), rtol=0, atol=tr / 50):
            return
    raise UserError(
        f"{path}: by its VolumeTiming, the volumes do not start every {tr:g} s from 0, which the "
        "drift and noise models need. Correct the TR, or exclude the run."
    )


def _volumes_cut(source: BidsFile | None, n_scans: int) -> int:
    """How many volumes preprocessing removed, if the raw scan is here to tell."""
    with suppress(UserError):
        if source:
            return max(_open_series(source.path).shape[3] - n_scans, 0)
    return 0


def _given_start_time(config: Config, path: Path, tr: float, n_cut: int) -> float | None:
    start = config.timing.start_time
    if start is None and n_cut:
        raise UserError(
            f"{path}: has {n_cut} volume(s) fewer than the raw scan, from whose first volume the "
            "onsets count. Use the uncut series, or set `timing.start_time`: the reference within "
            f"a scan (about {tr / 2:g} s), plus {n_cut * tr:g} s if they were cut from the start."
        )
    if start is not None and config.preprocess:
        raise UserError("timing.start_time: with `preprocess`, that stage sets it. Remove it.")
    if start is not None and start > (n_cut + 1) * tr:
        raise UserError(
            f"timing.start_time: {start:g} s lies after the first scan, at a TR of {tr:g} s."
        )
    return start


def _start_time(path: Path, raw: dict, derived: dict, tr: float) -> float:
    """The moment that the first scan stands for. The onsets stay as they are."""
    if "StartTime" in derived:
        source, start = "StartTime", _seconds(path, derived, "StartTime")
    # Older fMRIPrep corrects whenever it knows the slices' times, and does not record that it did.
    elif derived.get("SliceTimingCorrected", bool(raw.get("SliceTiming"))):
        raise UserError(
            f"{path}: its slices were, or by fMRIPrep's default will have been, corrected for "
            "timing, but no sidecar gives the reference as StartTime. Set `timing.start_time`: "
            f"for fMRIPrep, the middle of the slice times (about {tr / 2:g} s)."
        )
    else:
        source, start = "SliceTiming or DelayTime", math.nan
        with suppress(TypeError):
            start = preprocess.start_time(raw | derived | {"RepetitionTime": tr})
    if not 0 <= start <= tr:
        raise UserError(
            f"{path}: its sidecar's {source} is not within the TR of {tr:g} s. Give it in "
            "seconds, or set `timing.start_time`."
        )
    return start
