"""The region-by-contrast ANOVA, which asks whether regions prefer different signals."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from socialrl.config.rois import Anova
from socialrl.group.contrasts import require_contrast
from socialrl.rois.estimates import Estimates

COLUMNS = ["effect", "n", "f", "df1", "df2", "p", "epsilon", "p_gg", "partial_eta2", "left_out"]


def anova(estimates: pd.DataFrame, settings: Anova) -> pd.DataFrame:
    """A row each for region, contrast and their interaction, over the people with every cell.

    `p_gg` has Greenhouse and Geisser's correction, which matters with three or more levels.
    """
    from scipy.linalg import helmert

    table = Estimates(estimates)
    for contrast in settings.contrasts:
        require_contrast(contrast, table.contrasts)
    cells = np.hstack(
        [table.values("effect", [name], table.ids, settings.rois) for name in settings.contrasts]
    )
    complete = ~np.isnan(cells).any(axis=1)
    cells, n = cells[complete], int(complete.sum())
    # The first row of each is the average over the levels, and the others their differences.
    contrast_rows = helmert(len(settings.contrasts), full=True)
    region_rows = helmert(len(settings.rois), full=True)
    effects = {
        "region": np.kron(contrast_rows[:1], region_rows[1:]),
        "contrast": np.kron(contrast_rows[1:], region_rows[:1]),
        "region x contrast": np.kron(contrast_rows[1:], region_rows[1:]),
    }
    shared = {"n": n, "left_out": "; ".join(np.compress(~complete, table.ids))}
    rows = [
        {"effect": name} | shared | (_f_test(cells @ weights.T) if n > 1 else {})
        for name, weights in effects.items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _f_test(scores: np.ndarray) -> dict[str, float]:
    """Whether people x orthonormal contrasts have mean zero."""
    n, df1 = scores.shape
    df2 = df1 * (n - 1)
    covariance = np.atleast_2d(np.cov(scores.T))
    f = n * (scores.mean(axis=0) ** 2).sum() / np.trace(covariance)
    epsilon = np.trace(covariance) ** 2 / (df1 * (covariance**2).sum())
    return {
        "f": f,
        "df1": df1,
        "df2": df2,
        "p": fdtrc(df1, df2, f),
        "epsilon": epsilon,
        "p_gg": fdtrc(epsilon * df1, epsilon * df2, f),
        "partial_eta2": f * df1 / (f * df1 + df2),
    }
