"""The logical AND of several samples' corrected maps (Nichols et al. 2005)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from socialrl.group.cluster_table import members_of, places
from socialrl.group.clusters import Lattice
from socialrl.group.maps import Grid
from socialrl.group.voxelwise import Result

CONJUNCTION = "conjunction"
_SHARED = ("tested", "statistic", "tail", "shuffle", "permutations", "correction", "alpha")


def conjoin(
    results: Mapping[str, Result], grid: Grid, in_mni: bool
) -> tuple[pd.DataFrame, dict[str, Any], np.ndarray]:
    """The cluster table, the summary and the map. A voxel has its weakest statistic and worst p."""
    first = next(iter(results.values())).summary
    stats, p_values, people = (
        np.array([result.maps[name][grid.inside] for result in results.values()], float)
        for name in ("stat", "p_fwe", "coverage")
    )
    kept = np.array([result.maps["thresholded"][grid.inside] for result in results.values()])
    columns = np.flatnonzero(~np.isnan(p_values).any(axis=0))
    agree = (stats > 0).all(axis=0) | (stats < 0).all(axis=0)
    p = np.where(agree, p_values.max(axis=0), 1)
    weakest = np.sign(stats[0]) * np.abs(stats).min(axis=0)
    joint = np.where(agree & (np.abs(kept) > 0).all(axis=0), weakest, 0)

    groups = members_of(Lattice(grid.voxels).clusters(joint, 0, "both"))
    groups.sort(key=lambda members: -np.abs(joint[members]).max())
    peaks = np.array([members[np.abs(joint[members]).argmax()] for members in groups], int)
    sizes = np.array([len(members) for members in groups], int)
    signed = first["df1"] == 1
    table = pd.DataFrame(
        {
            "cluster": np.arange(1, len(peaks) + 1),
            "is_main_peak": True,
            **places(grid, peaks, sizes, joint[peaks] if signed else None, in_mni),
            "stat": joint[peaks],
            "n": people.sum(axis=0)[peaks].astype(int),
            "p_fwe": p[peaks],
        }
    )
    summary = {name: first[name] for name in _SHARED} | {
        "n": sum(result.summary["n"] for result in results.values()),
        "min_p_fwe": p[columns].min(initial=1),
        "n_significant_clusters": len(table),
        "n_significant_voxels": int(sizes.sum()),
        "n_voxels": len(columns),
    }
    return table, summary, grid.volume(joint[columns], columns)
