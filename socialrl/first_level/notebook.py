"""`fit`: the whole first level in one call, for design matrices from anywhere."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from socialrl.errors import UserError, suggest
from socialrl.first_level.bold import fit_bold
from socialrl.first_level.design import Design, RunDesign
from socialrl.first_level.estimates import Contrast
from socialrl.first_level.estimates import contrasts as estimate
from socialrl.first_level.expressions import names_in, parse
from socialrl.first_level.names import Expression, Term
from socialrl.first_level.noise import MEMORY_SECONDS
from socialrl.images import ImageOrPath


def fit(
    bold: ImageOrPath | Sequence[ImageOrPath],
    design: Design | pd.DataFrame | Sequence[pd.DataFrame],
    contrasts: Mapping[str, Expression],
    *,
    mask: ImageOrPath,
    smoothing_fwhm: float | None = 6,
    scaling: Literal["percent", "none"] = "percent",
    noise_order: int | None = None,
    bias_correction: bool = True,
    threads: int = 2,
) -> dict[str, Contrast]:
    """Fit one run or several, and return each contrast with images `.effect`, `.variance`, `.t`.

    `design` comes from `make_design`, or is a matrix per run, such as nilearn makes. Of matrices,
    the columns that any contrast names have one slope for all runs, and the others one per run.
    A matrix whose index holds the scans' times gives the TR, and so the default noise order;
    without one the order is 1.
    """
    if scaling not in ("percent", "none") or min(smoothing_fwhm or 0, noise_order or 0) < 0:
        raise UserError(
            "`scaling` is 'percent' or 'none'; `smoothing_fwhm` and `noise_order` are 0 or more."
        )
    if not isinstance(design, Design):
        matrices = [design] if isinstance(design, pd.DataFrame) else design
        rows = [row for e in contrasts.values() for row in ([e] if isinstance(e, str) else e)]
        design = from_matrices(matrices, [name for row in rows for name in names_in(parse(row))])
    fitted = fit_bold(
        [bold] if isinstance(bold, ImageOrPath) else bold,
        design,
        mask,
        {},
        smoothing_fwhm=smoothing_fwhm or 0,
        scaling=scaling,
        order=noise_order,
        bias_correction=bias_correction,
        threads=threads,
    )
    return estimate(fitted.model, contrasts)


def from_matrices(matrices: Sequence[pd.DataFrame], task: Sequence[str]) -> Design:
    """A design whose `task` columns are shared by runs. A constant is added to each run."""
    matrices = [matrix.rename(columns=lambda name: str(name).lower()) for matrix in matrices]
    task = list(dict.fromkeys(name.lower() for name in task))
    known = list(dict.fromkeys(name for matrix in matrices for name in matrix.columns))
    if unknown := [name for name in task if name not in known]:
        raise UserError(f"There is no regressor {unknown[0]!r}. {suggest(unknown[0], known)}")
    runs = []
    for number, matrix in enumerate(matrices, 1):
        if matrix.columns.has_duplicates:
            twice = matrix.columns[matrix.columns.duplicated()][0]
            raise UserError(f"The design has two columns {twice!r} (letter case is ignored).")
        has_times = matrix.index.dtype.kind == "f" and matrix.index.is_monotonic_increasing
        times = matrix.index.to_numpy() if has_times else np.arange(len(matrix)) * MEMORY_SECONDS
        nuisance = matrix.drop(columns=task, errors="ignore").reset_index(drop=True).astype(float)
        nuisance.insert(0, "Constant", 1.0)
        used = nuisance.to_numpy() != 0
        runs.append(
            RunDesign(
                label=f"run-{number}",
                tr=float(np.ptp(times) / max(len(times) - 1, 1)) or MEMORY_SECONDS,
                times=times,
                task=matrix.reindex(columns=task, fill_value=0.0).reset_index(drop=True),
                nuisance=nuisance,
                censored=used[:, used.sum(axis=0) == 1].any(axis=1),
                fd_mm=np.full(len(times), np.nan),
            )
        )
    return Design(runs, [Term(name, name) for name in task])
