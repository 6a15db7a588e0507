"""Classical tests on arrays, each as one row of a table. What cannot be tested gives NaN.

They need only scipy.special: importing scipy.stats would take longer than all the analyses.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

Row = dict[str, float]


def _t_test(difference: float, se: float, df: float, scale: float = 0.0) -> Row:
    """`scale` is the size of the values, beside which a tiny `se` is only rounding."""
    from scipy.special import stdtr

    t = difference / se if se > 1e-12 * max(abs(difference), abs(scale)) else np.nan
    return {"estimate": difference, "se": se, "t": t, "df": df, "p": 2 * stdtr(df, -abs(t))}


def _ratio(a: float, b: float) -> float:
    return a / b if b > 0 else np.nan


def one_sample(values: ArrayLike, null: float = 0.0) -> Row:
    """`estimate` is the mean, which is tested against `null`."""
    x = np.asarray(values, dtype=float)
    x = x[np.isfinite(x)]
    sd = x.std(ddof=1) if len(x) > 1 else np.nan
    mean = x.mean() if len(x) else np.nan
    df = len(x) - 1 if len(x) > 1 else np.nan
    test = _t_test(mean - null, sd / np.sqrt(df + 1), df, null)
    return {"n": len(x), **test, "estimate": mean, "d": _ratio(mean - null, sd)}


def paired(first: pd.Series, second: pd.Series) -> Row:
    """`d` is in units of the two conditions' pooled SD, and `dz` in those of the differences."""
    both = first.notna() & second.notna()
    test = one_sample(first - second)
    pooled_sd = np.sqrt((first[both].var() + second[both].var()) / 2)
    return test | {"d": _ratio(test["estimate"], pooled_sd), "dz": test["d"]}


def welch(first: pd.Series, second: pd.Series) -> Row:
    n, variance = np.array([[len(x), x.var()] for x in (first, second)]).T
    error, difference = variance / n, first.mean() - second.mean()
    df = _ratio(error.sum() ** 2, np.sum(error**2 / np.maximum(n - 1, 1)))
    pooled_sd = np.sqrt(_ratio((n - 1) @ variance, n.sum() - 2))
    test = _t_test(difference, np.sqrt(error.sum()), df, first.mean())
    return {"n": int(n.sum()), **test, "d": _ratio(difference, pooled_sd)}


def spearman(x: pd.Series, y: pd.Series) -> Row:
    both = x.notna() & y.notna()
    n, ranks = int(both.sum()), np.array([x[both].rank(), y[both].rank()])
    if n < 4 or not np.ptp(ranks, axis=1).all():
        return {"n": n, "rho": np.nan, "p": np.nan}
    rho = np.corrcoef(ranks)[0, 1]
    se = np.sqrt(max(1 - rho**2, 1e-20) / (n - 2))
    return {"n": n, "rho": rho, "p": _t_test(rho, se, n - 2)["p"]}


def regression(y: pd.Series, predictors: pd.DataFrame) -> list[dict]:
    """Least squares: a row `all` with the joint F test, then a row per predictor that varies.

    A predictor's `estimate` holds the others constant; its `r2`, `f` and `p_f` are of it alone.
    """
    complete = y.notna() & predictors.notna().all(axis=1)
    predictors = predictors[complete].loc[:, lambda table: table.nunique() > 1]
    outcome = (y[complete] - y[complete].mean()).to_numpy(dtype=float)
    scales = predictors.std().to_numpy()
    design = ((predictors - predictors.mean()) / scales).to_numpy(dtype=float)
    n, k = design.shape
    if not (k and n > k + 1 and y[complete].nunique() > 1 and np.linalg.matrix_rank(design) == k):
        return [{"term": "all", "n": n}]

    inverse = np.linalg.inv(design.T @ design)
    slopes = inverse @ design.T @ outcome
    rss = np.sum((outcome - design @ slopes) ** 2)
    errors = np.sqrt(rss / (n - k - 1) * np.diag(inverse))
    rows = [
        {"term": "all", "n": n, "df": n - k - 1, **_f_test(1 - rss / (outcome @ outcome), k, n)}
    ]
    for j, name in enumerate(predictors):
        alone = _f_test(np.corrcoef(design[:, j], outcome)[0, 1] ** 2, 1, n)
        test = _t_test(slopes[j] / scales[j], errors[j] / scales[j], n - k - 1)
        rows.append({"term": name, "n": n, **test, **alone})
    return rows


def _f_test(r2: float, k: int, n: int) -> Row:
    from scipy.special import fdtrc

    f = _ratio(r2 / k, (1 - r2) / (n - k - 1))
    return {"r2": r2, "f": f, "p_f": fdtrc(k, n - k - 1, f)}


def firth_logistic(y: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """Slopes under the penalty of Firth (1993), which stay finite when choices are separable.

    A constant predictor's slope is NaN, as are all if they cannot be told apart.
    """
    slopes = np.full(predictors.shape[1], np.nan)
    if len(y) <= len(slopes) + 1:
        return slopes
    varies = np.ptp(predictors, axis=0) > 0
    scales = predictors[:, varies].std(axis=0)
    scaled = (predictors - predictors.mean(axis=0))[:, varies] / scales
    design = np.column_stack([np.ones(len(y)), scaled])
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return slopes

    def evaluate(beta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        log_odds = design @ beta
        log_p, log_q = -np.logaddexp(0, -log_odds), -np.logaddexp(0, log_odds)
        weighted = design * np.exp((log_p + log_q) / 2)[:, None]
        penalty = np.linalg.slogdet(weighted.T @ weighted)[1] / 2
        return y @ log_p + (1 - y) @ log_q + penalty, np.exp(log_p), weighted

    beta = np.zeros(design.shape[1])
    objective, p, weighted = evaluate(beta)
    for _ in range(500):
        inverse = np.linalg.inv(weighted.T @ weighted)
        leverage = np.sum(weighted @ inverse * weighted, axis=1)
        step = inverse @ design.T @ (y - p + leverage * (0.5 - p))
        while (moved := evaluate(beta + step))[0] < objective and np.abs(step).max() > 1e-7:
            step /= 2
        beta, (objective, p, weighted) = beta + step, moved
        if np.abs(step).max() <= 1e-7:
            slopes[varies] = beta[1:] / scales
            break
    return slopes
