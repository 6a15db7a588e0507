"""The table of clusters and their peaks."""

from typing import Any

import numpy as np
import pandas as pd

from socialrl.config.group import Group
from socialrl.group.atlases import region_names
from socialrl.group.clusters import Clusters
from socialrl.group.corrections import Search
from socialrl.group.design import Design
from socialrl.group.fitting import Fit
from socialrl.group.maps import Grid
from socialrl.group.statistics import evidence, parametric_p

# At most so many peaks per cluster, more than so many mm apart, as SPM lists them.
WHOLE_BRAIN_PEAKS = (3, 8.0)
SMALL_VOLUME_PEAKS = (16, 4.0)


def cluster_table(
    design: Design,
    fit: Fit,
    grid: Grid,
    search: Search,
    classical: dict[str, np.ndarray],
    settings: Group,
    spacing: tuple[int, float],
    in_mni: bool,
) -> pd.DataFrame:
    """A row per peak. `classical` holds further columns, with a value per searched voxel."""
    stat = fit.stat[search.columns]
    heights = evidence(stat, design.tail)
    points = grid.millimetres(search.columns)
    groups = sorted(_voxel_groups(design, stat, search, settings), key=lambda g: -heights[g].max())
    rows = []
    for number, members in enumerate(groups, start=1):
        sign = np.sign(stat[members[0]])
        maxima = members[search.lattice.is_local_maximum(sign * stat, members)]
        candidates = np.union1d(maxima, members[heights[members].argmax()])
        peaks = _spread_out(candidates[np.argsort(-heights[candidates])], points, *spacing)
        rows += [(number, len(members), peak, peak == peaks[0]) for peak in peaks]
    cluster, sizes, peaks, is_main = np.array(rows, int).reshape(-1, 4).T
    columns = search.columns[peaks]
    missing = np.full(len(stat), np.nan)
    return pd.DataFrame(
        {
            "cluster": cluster,
            "is_main_peak": is_main.astype(bool),
            **places(grid, columns, sizes, stat[peaks] if design.n_tested == 1 else None, in_mni),
            "stat": stat[peaks],
            "df": fit.df[columns],
            "n": fit.n[columns].astype(int),
            "effect": fit.estimate[columns],
            "effect_size": fit.effect_size[columns],
            "pattern": [design.pattern(fit.coefficients[:, column]) for column in columns],
            "p_uncorrected": parametric_p(design, stat[peaks], fit.df[columns]),
            "p_fwe": search.p[settings.correction][peaks],
            **{
                f"p_{name}": search.p.get(name, missing)[peaks]
                for name in ("peak", "cluster_size", "cluster_mass", "tfce", "fdr")
            },
            **{name: values[peaks] for name, values in classical.items()},
        }
    )


def _voxel_groups(
    design: Design, stat: np.ndarray, search: Search, settings: Group
) -> list[np.ndarray]:
    """The clusters, and patches of significant voxels that touch none of them.

    In a small volume, or by TFCE, a voxel can be significant below the cluster-forming threshold.
    """
    significant = np.any([search.p[name] <= settings.alpha for name in search.critical], axis=0)
    marked = np.where(significant, np.sign(stat), 0)
    patches = search.lattice.clusters(marked, 0.5, design.tail)
    clustered = np.zeros(len(stat), bool)
    clustered[search.clusters.voxels] = True
    return members_of(search.clusters) + [p for p in members_of(patches) if not clustered[p].any()]


def members_of(clusters: Clusters) -> list[np.ndarray]:
    ordered = clusters.voxels[np.argsort(clusters.labels, kind="stable")]
    return np.split(ordered, np.cumsum(clusters.sizes))[:-1]


def places(
    grid: Grid, peaks: np.ndarray, sizes: np.ndarray, t: np.ndarray | None, in_mni: bool
) -> dict[str, Any]:
    """The columns that give each cluster's sign (none for F), size and position."""
    points = grid.millimetres(peaks)
    return {
        "sign": None if t is None else np.where(t > 0, "positive", "negative"),
        "n_voxels": sizes,
        "volume_mm3": sizes * round(abs(np.linalg.det(grid.affine)), 9),
        **dict(zip("xyz", points.T, strict=True)),
        "region": region_names(points) if in_mni else None,
    }


def _spread_out(candidates: np.ndarray, points: np.ndarray, most: int, mm: float) -> list[int]:
    kept: list[int] = []
    while len(candidates) and len(kept) < most:
        kept.append(candidates[0])
        distances = np.linalg.norm(points[candidates] - points[kept[-1]], axis=1)
        candidates = candidates[distances > mm]
    return kept
