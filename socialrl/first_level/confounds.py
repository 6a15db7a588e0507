"""A run's nuisance series, head motion and censored scans, from whichever tool wrote them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from socialrl.bids import read_json
from socialrl.config.first_level import FirstLevel
from socialrl.errors import UserError, suggest
from socialrl.first_level.motion import MOTION, framewise_displacement, motion_terms
from socialrl.tables import numbers, read_table

MOTION_SETS = {"motion": 6, "motion6": 6, "motion12": 12, "motion24": 24}
COMPCOR = re.compile(r"([atcw])compcor([1-9]\d*)")
COMPCOR_MASKS = {"a": "combined", "c": "CSF", "w": "WM"}
# Differences between scans have no value at the first one.
BEGINS_EMPTY = re.compile(r"derivative|dvars|framewise|rmsd")
PHYSIOLOGICAL_FILE = re.compile(r"physio|retroicor|multiple_regressors", re.IGNORECASE)
# fMRIPrep's column names before version 1.2, in lower case, and what they became.
RENAMED = {
    r"^([xyz])$": r"trans_\1",
    r"^rot([xyz])$": r"rot_\1",
    r"^([at])compcor(\d\d)$": r"\1_comp_cor_\2",
    r"^nonsteadystateoutlier": "non_steady_state_outlier",
    r"^framewisedisplacement$": "framewise_displacement",
    r"^whitematter$": "white_matter",
    r"^globalsignal$": "global_signal",
    r"^stddvars$": "std_dvars",
    r"^non-stddvars$": "dvars",
}


@dataclass(frozen=True)
class Confounds:
    """What a run's tables add to its design."""

    regressors: pd.DataFrame
    censored: np.ndarray
    """True for each scan that gets a regressor of its own."""
    fd_mm: np.ndarray
    """Framewise displacement; NaN at the first scan, and throughout if motion is unknown."""
    physiological: tuple[str, ...] = ()
    """The regressors that came from a table of physiological noise."""


def uses_retroicor(settings: FirstLevel, has_recordings: bool) -> bool:
    """Whether regressors have to be made from cardiac and breathing recordings."""
    return has_recordings if settings.confounds is None else "retroicor" in settings.confounds


def confound_files(settings: FirstLevel, bold: Path) -> list[Path]:
    """The files of `first_level.confound_files` that belong to one BOLD file."""
    entities = dict(re.findall(r"([a-z]+)-([a-zA-Z0-9+]+)", bold.name))

    def fill(match: re.Match) -> str:
        if match[1] not in entities:
            raise UserError(
                f"first_level.confound_files: {bold.name} has no entity {match[1]!r}. "
                + suggest(match[1], entities)
            )
        return entities[match[1]]

    return [Path(re.sub(r"\{(\w+)\}", fill, str(path))) for path in settings.confound_files]


def read_confounds(
    paths: Sequence[Path] | Path | None, n_scans: int, settings: FirstLevel
) -> Confounds:
    """Read all of one run's tables.

    `settings.confounds` chooses among the columns of fMRIPrep's table and of motion files.
    Any other file holds ready-made regressors, which are all used.
    """
    paths = [paths] if isinstance(paths, Path) else list(paths or [])
    requests = ["motion"] if settings.confounds is None else settings.confounds
    offered = _Columns(n_scans, paths)
    ready_made = []
    for path in paths:
        if (table := _tool_output(path, requests)) is not None:
            offered.add(path, table)
        else:
            ready_made.append(path)

    fd_mm = _displacement(offered)
    censored = np.arange(n_scans) < settings.dummy_scans
    flags = offered.matching("non_steady_state*")
    flags += offered.matching("motion_outlier*") if "motion_outliers" in requests else []
    for flag in flags:
        censored |= offered.values(flag) != 0
    if settings.censor_fd_mm:
        if np.isnan(fd_mm).all():
            raise offered.error("has no head motion, which `censor_fd_mm` needs. Remove that.")
        censored |= fd_mm > settings.censor_fd_mm

    regressors: dict[str, np.ndarray] = {}
    for request in requests:
        regressors |= _requested(offered, request, censored)
    physiological = []
    for number, path in enumerate(ready_made, 1):
        columns = _ready_made(path, n_scans, censored, f"table{number}_")
        regressors |= columns
        physiological += list(columns) if PHYSIOLOGICAL_FILE.search(path.name) else []
    frame = pd.DataFrame(regressors, index=pd.RangeIndex(n_scans))
    return Confounds(frame, censored, fd_mm, tuple(physiological))


class _Columns:
    """Columns of text by name, each of which remembers its file."""

    def __init__(self, n_scans: int, paths: Sequence[Path]) -> None:
        self.n_scans, self.paths = n_scans, paths
        self.sources: dict[str, tuple[Path, pd.DataFrame]] = {}

    def add(self, path: Path, table: pd.DataFrame) -> None:
        if len(table) != self.n_scans:
            raise UserError(
                f"{path}: has {len(table)} rows, but the run has {self.n_scans} scans. "
                "Give one row for each stored volume, dummy scans included."
            )
        self.sources |= dict.fromkeys(table.columns, (path, table))

    def matching(self, pattern: str) -> list[str]:
        return [name for name in self.sources if fnmatchcase(name, pattern)]

    def values(self, name: str, censored: np.ndarray | None = None) -> np.ndarray:
        path, table = self.sources[name]
        values = numbers(table, name, path).to_numpy(copy=True)
        empty = np.isnan(values)
        excused = np.zeros_like(empty) if censored is None else censored.copy()
        excused[0] |= bool(BEGINS_EMPTY.search(name))
        if (empty & ~excused).any():
            row = table.index[(empty & ~excused).argmax()]
            raise UserError(
                f"{path}, row {row}, column {name!r}: the value is missing. "
                "Fill it in, or do without this confound."
            )
        return np.where(empty, 0.0, values)

    def motion(self) -> np.ndarray | None:
        if not all(name in self.sources for name in MOTION):
            return None
        return np.column_stack([self.values(name) for name in MOTION])

    def error(self, message: str) -> UserError:
        files = ", ".join(map(str, self.paths)) or "A run without a confounds table"
        return UserError(f"{files}: {message}")


def _current_name(name: str) -> str:
    for old, new in RENAMED.items():
        name = re.sub(old, new, name)
    return name


def _tool_output(path: Path, requests: list[str]) -> pd.DataFrame | None:
    """The table of fMRIPrep, SPM or FSL under fMRIPrep's names; None for any other file."""
    is_fsl = path.suffix.lower() == ".par"
    if is_fsl or path.name.startswith("rp_"):
        table = read_table(path, header=False)
        if table.shape[1] != len(MOTION):
            raise UserError(
                f"{path}: has {table.shape[1]} columns, but a motion file has 6. If it holds "
                "ready-made regressors, give it a name that is not rp_* or *.par."
            )
        fsl_order = MOTION[3:] + MOTION[:3]
        return table.set_axis(fsl_order if is_fsl else MOTION, axis=1)
    if not re.search(r"desc-confounds_|bold_confounds\.", path.name):
        return None
    # Most of fMRIPrep's hundreds of columns are components that nobody asks for.
    only_motion = {*MOTION_SETS, "motion_outliers", "retroicor"}.issuperset(requests)
    table = read_table(path, keep=lambda name: not (only_motion and "comp" in name))
    return table.rename(columns=_current_name)


def _displacement(offered: _Columns) -> np.ndarray:
    if (motion := offered.motion()) is not None:
        return framewise_displacement(motion)
    if "framewise_displacement" in offered.sources:
        return np.r_[np.nan, offered.values("framewise_displacement")[1:]]
    return np.full(offered.n_scans, np.nan)


def _requested(offered: _Columns, request: str, censored: np.ndarray) -> dict[str, np.ndarray]:
    """The regressors for one entry of `first_level.confounds`."""
    if request in ("retroicor", "motion_outliers"):
        return {}
    if request in MOTION_SETS:
        if (motion := offered.motion()) is None:
            raise offered.error(
                f"has no motion parameters ({', '.join(MOTION)}). "
                "Name a file of them in `first_level.confound_files`, or set "
                "`first_level.confounds` without motion.",
            )
        return motion_terms(motion, MOTION_SETS[request])
    if compcor := COMPCOR.fullmatch(request):
        names = _components(offered, compcor[1], int(compcor[2]))
    elif not (names := offered.matching(_current_name(request))):
        keywords = [*MOTION_SETS, "acompcor6", "tcompcor6", "motion_outliers", "retroicor"]
        advice = suggest(request, [*keywords, *offered.sources])
        raise offered.error(f"has no confound {request!r}. {advice}")
    return {name: offered.values(name, censored) for name in names}


def _components(offered: _Columns, kind: str, count: int) -> list[str]:
    """The first CompCor components. Some fMRIPrep versions number three masks in one series."""
    names = offered.matching(f"{kind}_comp_cor_*")
    anatomical = offered.matching("a_comp_cor_*")
    if kind in COMPCOR_MASKS and anatomical and not offered.matching("[cw]_comp_cor_*"):
        masks = _masks(offered.sources[anatomical[0]][0])
        names = [name for name in anatomical if masks.get(name, "combined") == COMPCOR_MASKS[kind]]
    if len(names) < count:
        raise offered.error(
            f"has {len(names)} {kind}CompCor components, not {count}. "
            "Ask for fewer in `first_level.confounds`, or exclude the run."
        )
    return names[:count]


def _masks(table: Path) -> dict[str, str]:
    """Each component's mask. Before version 20.2 the series begins with the combined one."""
    sidecar = table.with_suffix(".json")
    if not (sidecar.exists() or sidecar.is_symlink()):
        if "_timeseries" in table.name:
            raise UserError(f"{sidecar}: is needed to tell the CompCor masks apart. Copy it too.")
        return {}
    described = read_json(sidecar).items()
    return {k: v["Mask"] for k, v in described if isinstance(v, dict) and "Mask" in v}


def _ready_made(
    path: Path, n_scans: int, censored: np.ndarray, prefix: str
) -> dict[str, np.ndarray]:
    """A .tsv or .csv file has a header; any other is a bare matrix, as SPM and PhysIO write."""
    header = bool({".tsv", ".csv"}.intersection(map(str.lower, path.suffixes)))
    columns = _Columns(n_scans, [path])
    table = read_table(path, header=header)
    columns.add(path, table.rename(columns=lambda name: name if header else str(name + 1)))
    return {prefix + name: columns.values(name, censored) for name in columns.sources}
