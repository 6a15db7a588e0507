"""One design tested in every voxel."""

from dataclasses import dataclass
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from socialrl.config.group import Group
from socialrl.errors import UserError
from socialrl.group import fitting
from socialrl.group.cluster_table import SMALL_VOLUME_PEAKS, WHOLE_BRAIN_PEAKS, cluster_table
from socialrl.group.corrections import Search, permutation_search
from socialrl.group.design import Design
from socialrl.group.maps import Grid
from socialrl.group.random_fields import RandomField, resel_counts
from socialrl.group.smoothness import fwhm_in_voxels
from socialrl.group.statistics import evidence, height_of, upper_tail
from socialrl.images import make_image


@dataclass(frozen=True)
class Result:
    """A test of one sample. Maps are NaN where nothing was tested."""

    maps: dict[str, np.ndarray]
    affine: np.ndarray
    clusters: pd.DataFrame
    summary: dict[str, Any]
    left_out: pd.DataFrame

    def image(self, name: str) -> nib.Nifti1Image:
        return make_image(self.maps[name], self.affine)

    @property
    def stat(self) -> nib.Nifti1Image:
        return self.image("stat")

    @property
    def p_fwe(self) -> nib.Nifti1Image:
        return self.image("p_fwe")

    @property
    def fwhm_mm(self) -> np.ndarray:
        return np.array([self.summary[f"fwhm_{axis}_mm"] for axis in "xyz"])


def analyse(
    design: Design,
    data: np.ndarray,
    grid: Grid,
    settings: Group,
    *,
    small_volume: np.ndarray | None,
    left_out: pd.DataFrame,
    in_mni: bool,
    seed: int,
    threads: int,
) -> Result:
    """`data` is people x the grid's voxels; `small_volume` is a 3D mask."""
    n = len(design.ids)
    coverage = n - np.isnan(data).sum(axis=0)
    may_lack = (
        0 if settings.min_coverage == 1 else max(1, int(n * (1 - settings.min_coverage) + 1e-9))
    )
    tested = fitting.testable(design, data, n - may_lack, threads)
    wanted = grid.inside if small_volume is None else small_volume
    if not (searched := tested[wanted[grid.inside][tested]]).size:
        raise UserError(
            f"None of the {wanted.sum()} voxels to search has varying values for at least "
            f"{n - may_lack} of the {n} people. Check the mask, `within` and the maps' coverage."
        )
    fit = fitting.fit(design, data, tested, threads)
    fwhm = fwhm_in_voxels(design, data, fit, tested, grid.voxels, threads)
    search = permutation_search(design, data, fit, searched, grid.voxels, settings, seed, threads)
    columns = search.columns

    resels = resel_counts(grid.volume(np.ones(len(columns)), columns) == 1, fwhm)
    field = RandomField(resels, len(columns), design.n_tested, design.df, 1 + design.two_sided)
    classical = _random_field_columns(design, fit, search, field, fwhm)
    spacing = WHOLE_BRAIN_PEAKS if small_volume is None else SMALL_VOLUME_PEAKS
    table = cluster_table(design, fit, grid, search, classical, settings, spacing, in_mni)

    p_fwe = search.p[settings.correction]
    searched_maps = {
        "p_fwe": p_fwe,
        "thresholded": np.where(p_fwe <= settings.alpha, fit.stat[columns], 0),
        **{f"p_{name}": p for name, p in search.p.items()},
        **{name: classical[name] for name in ("p_peak_rft", "p_cluster_rft")},
    }
    if search.tfce is not None:
        searched_maps["tfce"] = search.tfce * np.sign(fit.stat[columns])
    maps = {
        "stat": grid.volume(fit.stat),
        "effect": grid.volume(fit.estimate),
        "classical_stat": grid.volume(fit.classical_stat),
        "coverage": grid.volume(coverage),
        **{name: grid.volume(values, columns) for name, values in searched_maps.items()},
    }

    fwhm_mm = fwhm * nib.affines.voxel_sizes(grid.affine)
    strongest = columns[evidence(fit.stat[columns], design.tail).argmax()]
    summary = {
        **design.labels(),
        "n": n,
        "df1": design.n_tested,
        "df2": fit.df[strongest] if design.statistic == "welch" else design.df,
        "permutations": settings.permutations,
        "correction": settings.correction,
        "alpha": settings.alpha,
        "min_p_fwe": p_fwe.min(),
        "n_significant_clusters": table.cluster[table.p_fwe <= settings.alpha].nunique(),
        "n_significant_voxels": int((p_fwe <= settings.alpha).sum()),
        "peak_stat": fit.stat[strongest],
        "n_voxels": len(columns),
        "n_voxels_incomplete": int((coverage[columns] < n).sum()),
        "n_voxels_untested": int(wanted.sum()) - len(columns),
        **{f"fwhm_{axis}_mm": value for axis, value in zip("xyz", fwhm_mm, strict=True)},
        "resels": resels[3],
        "residual_skew": np.nanmedian(fit.residual_skew),
        "cluster_forming_threshold": search.forming_threshold,
        **{f"threshold_{name}": value for name, value in search.critical.items()},
        "threshold_peak_rft": field.peak_threshold(settings.alpha),
        **{
            f"min_{name}": np.fmin.reduce(p)
            for name, p in searched_maps.items()
            if name[:2] == "p_"
        },
    }
    return Result(maps, grid.affine, table, summary, left_out)


def _random_field_columns(
    design: Design, fit: fitting.Fit, search: Search, field: RandomField, fwhm: np.ndarray
) -> dict[str, np.ndarray]:
    """Inference on the classical statistic, which has clusters of its own."""
    stat = fit.classical_stat[search.columns]
    df = fit.n[search.columns] - design.matrix.shape[1]
    # Voxels with fewer people get the value that is as probable with everyone's df.
    common, fewer = stat.copy(), df < design.df
    tail = upper_tail(np.abs(stat[fewer]), design.n_tested, df[fewer])
    common[fewer] = np.sign(stat[fewer]) * height_of(tail, design.n_tested, design.df)

    clusters = search.lattice.clusters(common, search.forming_threshold, design.tail)
    sizes, p_cluster = np.zeros(len(stat), int), np.ones(len(stat))
    sizes[clusters.voxels] = clusters.sizes[clusters.labels]
    p_cluster[sizes > 0] = field.p_cluster(sizes[sizes > 0] / fwhm.prod(), search.forming_threshold)
    return {
        "classical_stat": stat,
        "p_peak_rft": field.p_peak(evidence(common, design.tail)),
        "n_voxels_rft": sizes,
        "p_cluster_rft": p_cluster,
    }
