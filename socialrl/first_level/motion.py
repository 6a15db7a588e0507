"""Head motion: regressors, summary measures, and the rules that exclude runs and people."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from socialrl.config.exclude import Exclude
from socialrl.errors import UserError
from socialrl.results import EXCLUSION_COLUMNS

if TYPE_CHECKING:
    from socialrl.first_level.confounds import Confounds

MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]  # mm, then radians
HEAD_RADIUS_MM = 50


def framewise_displacement(motion: np.ndarray) -> np.ndarray:
    """Movement since the previous scan in mm (Power et al. 2012). NaN at the first scan."""
    steps = np.abs(np.diff(motion, axis=0))
    return np.r_[np.nan, steps[:, :3].sum(axis=1) + HEAD_RADIUS_MM * steps[:, 3:].sum(axis=1)]


def motion_terms(motion: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """6 parameters; 12 with their differences; 24 with the squares of both."""
    steps = np.diff(motion, axis=0, prepend=motion[:1])
    sets = {
        "": motion,
        "_derivative1": steps,
        "_power2": motion**2,
        "_derivative1_power2": steps**2,
    }
    return {
        name + suffix: series
        for suffix in list(sets)[: count // len(MOTION)]
        for name, series in zip(MOTION, sets[suffix].T, strict=True)
    }


def motion_measures(confounds: "Confounds") -> dict[str, float]:
    """A run's measures, under the names of the exclusion rules. NaN if motion is unknown."""
    fd_mm = pd.Series(confounds.fd_mm)
    return {
        "mean_fd_mm": float(fd_mm.mean()),
        "max_fd_mm": float(fd_mm.max()),
        "censored_fraction": float(confounds.censored.mean()),
    }


def motion_exclusions(
    participant_id: str, runs: Mapping[str, "Confounds"], rules: Exclude
) -> pd.DataFrame:
    """A row for each rule that a run breaks, and one for the person if too few runs are left.

    `runs` holds the person's runs by label, without those that are already excluded.
    """
    rows = []
    for label, confounds in runs.items():
        for rule, value in motion_measures(confounds).items():
            if (threshold := getattr(rules, rule)) is None:
                continue
            if np.isnan(value):
                raise UserError(
                    f"{participant_id}, {label}: `exclude.{rule}` needs head motion, which the "
                    "run's tables lack. Add `first_level.confound_files`, or remove the rule."
                )
            if value > threshold:
                rows.append((participant_id, "run", label, rule, value, threshold))
    left, needed = len(runs) - len({row[2] for row in rows}), rules.min_runs
    if left < needed:
        rows.append((participant_id, "participant", participant_id, "min_runs", left, needed))
    return pd.DataFrame(rows, columns=EXCLUSION_COLUMNS)
