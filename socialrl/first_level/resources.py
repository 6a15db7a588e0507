"""How much memory and time a participant's pass over the BOLD needs, to ask a scheduler for."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from socialrl.config.first_level import FirstLevel
from socialrl.first_level.names import regressor_names
from socialrl.first_level.noise import default_order

BRAIN_MM3 = 2.1e6
PYTHON_MB = 450  # the interpreter, libraries, the template, and volumes in flight
UNKNOWN_COLUMNS = 70  # for confounds, physiology and censored scans
ASSUMED_LEVELS = 6
SECONDS_PER_VALUE = 4e-8  # about four times what a current core takes, for slow disks
START_MINUTES = 5


class Resources(NamedTuple):
    mem_mb: int
    minutes: int


def estimate_resources(runs: Sequence[Any], settings: FirstLevel) -> Resources:
    """A generous estimate, from each run's `shape`, `affine`, `n_scans` and `tr`."""
    grid = math.prod(runs[0].shape[:3])
    voxels = min(grid, BRAIN_MM3 / abs(np.linalg.det(runs[0].affine)))
    order = settings.noise_order
    order = default_order(min(run.tr for run in runs)) if order is None else order
    levels = [str(level) for level in range(1, ASSUMED_LEVELS)]
    split = {name: levels for name, event in settings.events.items() if event.split_by}
    task = len(regressor_names(settings, split))
    drifts = max(2 * run.n_scans * run.tr / settings.high_pass_seconds for run in runs)
    sums = (task + UNKNOWN_COLUMNS) * (order + 1)
    # One run's sums are in float64. What is kept of every run, and its fit, are in float32.
    per_voxel = 8 * (sums + drifts) + 4 * (sums + task + 30) * len(runs)
    seconds = SECONDS_PER_VALUE * (grid + voxels * sums / 100) * sum(run.n_scans for run in runs)
    megabytes = PYTHON_MB + (voxels * per_voxel + 50 * grid) / 1e6
    return Resources(math.ceil(megabytes), START_MINUTES + math.ceil(seconds / 60))
