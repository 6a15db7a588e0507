"""Group by condition mixed models with likelihood-ratio tests (Kleberg et al. 2023).

statsmodels' MixedLM takes many times as long, and its default optimiser misses the optimum
when the participants' variance is zero.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from socialrl.errors import UserError
from socialrl.tables import numbers, unknown_column

LOG_RATIO_RANGE = (-20.0, 25.0)  # of the participants' variance to the residual variance
COLUMNS = ["effect", "chi2", "df", "p", "f2", "n_participants", "n_rows", "singular"]


@dataclass(frozen=True)
class MixedFit:
    log_likelihood: float
    coefficients: np.ndarray
    standard_errors: np.ndarray
    participant_variance: float
    residual_variance: float
    r2_marginal: float


def fit_random_intercepts(y: np.ndarray, design: np.ndarray, person: np.ndarray) -> MixedFit:
    """By maximum likelihood. The design has full rank and begins with its intercept.

    With the variance ratio r, a person with n rows weighs 1 / (1 + n r) in their mean and 1 in
    their deviations from it. The other parameters follow in closed form, so only r is searched.
    """
    n, k = design.shape
    data = np.column_stack([design, y - y.mean()])
    counts = np.bincount(person)
    means = np.column_stack([np.bincount(person, column) for column in data.T]) / counts[:, None]
    deviations = data - means[person]
    within = deviations.T @ deviations
    sizes, people = np.unique(counts, return_counts=True)
    between = np.array([size * means[counts == size].T @ means[counts == size] for size in sizes])

    def profile(ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inflation = 1 + ratios[:, None] * sizes
        moments = within + np.tensordot(1 / inflation, between, axes=1)
        log_rss = np.linalg.slogdet(moments)[1] - np.linalg.slogdet(moments[:, :k, :k])[1]
        deviance = n * (log_rss + np.log(2 * np.pi / n) + 1) + np.log(inflation) @ people
        return -deviance / 2, moments

    # Ever finer grids, which no second peak can mislead, and then the boundary r = 0.
    low, high = LOG_RATIO_RANGE
    for _ in range(5):
        grid, step = np.linspace(low, high, 41, retstep=True)
        best = grid[profile(np.exp(grid))[0].argmax()]
        low, high = best - step, best + step
    ratios = np.array([0, np.exp(best)])
    log_likelihoods, moments = profile(ratios)
    pick = int(log_likelihoods[1] > log_likelihoods[0] + 1e-9)

    inverse = np.linalg.inv(moments[pick, :k, :k])
    coefficients = inverse @ moments[pick, :k, k]
    residual = (moments[pick, k, k] - moments[pick, k, :k] @ coefficients) / n
    coefficients[0] += y.mean()
    explained = np.var(design @ coefficients, ddof=1)
    return MixedFit(
        log_likelihoods[pick],
        coefficients,
        np.sqrt(residual * np.diag(inverse)),
        ratios[pick] * residual,
        residual,
        explained / (explained + (1 + ratios[pick]) * residual),  # Nakagawa & Schielzeth (2013)
    )


def usable_rows(
    table: pd.DataFrame, outcome: str, between: str | None, within: str | None
) -> pd.DataFrame:
    """The complete rows, with a numeric outcome, and each person in one group."""
    names = [name for name in ("participant_id", between, within, outcome) if name]
    if lacking := [name for name in names if name not in table]:
        raise UserError(*(unknown_column(table, name, "The table") for name in lacking))
    rows = table[names]
    if rows[outcome].dtype.kind != "f":
        rows = rows.assign(**{outcome: numbers(rows, outcome, "The table")})
    rows = rows[np.isfinite(rows[outcome])].dropna()
    if between:
        people = rows.drop_duplicates(["participant_id", between])["participant_id"]
        if people.duplicated().any():
            raise UserError(
                f"{people[people.duplicated()].iloc[0]} has several values of {between!r}. "
                "Give a column that changes within a person as `within`."
            )
    return rows


def compare_groups(
    table: pd.DataFrame, outcome: str, between: str | None = None, within: str | None = None
) -> pd.DataFrame:
    """A row per effect: `between`, `within` and their `interaction`, each taken as a factor.

    Main effects are tested without the interaction. f2 is the gain in marginal R2 over what stays
    unexplained. An effect that the rows cannot test has NaN.
    """
    rows = usable_rows(table, outcome, between, within)
    y, person = rows[outcome].to_numpy(), pd.factorize(rows["participant_id"])[0]
    terms = {name: _dummies(rows[name]) for name in (between, within) if name}
    tests = {name: [other for other in terms if other != name] for name in terms}
    if between and within:
        tests["interaction"] = [between, within]
        terms["interaction"] = _dummies(rows.groupby([between, within], observed=True).ngroup())

    fits: dict[frozenset[str], MixedFit | None] = {}

    def fit(names: list[str]) -> MixedFit | None:
        if frozenset(names) not in fits:
            design = _full_rank(np.column_stack([np.ones(len(y)), *(terms[n] for n in names)]))
            testable = _has_residual(y, design, person)
            fits[frozenset(names)] = fit_random_intercepts(y, design, person) if testable else None
        return fits[frozenset(names)]

    sizes = {"n_participants": len(np.unique(person)), "n_rows": len(y)}
    results = [
        {"effect": effect, **sizes, **(_test(fit([*null, effect]), fit(null)) if len(y) else {})}
        for effect, null in tests.items()
    ]
    return pd.DataFrame(results, columns=COLUMNS)


def _dummies(labels: pd.Series) -> np.ndarray:
    codes, levels = pd.factorize(labels)
    return (codes[:, None] == np.arange(1, len(levels))).astype(float)


def _full_rank(design: np.ndarray) -> np.ndarray:
    """Without the columns that earlier ones span, as happens when a cell is empty."""
    gram = design.T @ design
    kept = []
    for column in range(len(gram)):
        if gram[column, column] > 1e-7:
            kept.append(column)
            gram = gram - np.outer(gram[column], gram[column]) / gram[column, column]
    return design[:, kept]


def _has_residual(y: np.ndarray, design: np.ndarray, person: np.ndarray) -> bool:
    """Without any, the likelihood has no maximum. People with repeats need it among those."""
    data = np.column_stack([design, y - y.mean()])
    counts = np.bincount(person)
    if counts.max() > 1:
        data -= np.column_stack([np.bincount(person, x) / counts for x in data.T])[person]
    residual = data[:, -1] - data[:, :-1] @ np.linalg.lstsq(data[:, :-1], data[:, -1])[0]
    return bool(np.ptp(y) > 0 and residual.std() > 1e-5 * y.std())


def _test(model: MixedFit | None, null: MixedFit | None) -> dict[str, object]:
    from scipy.special import chdtrc

    if not (model and null and (df := len(model.coefficients) - len(null.coefficients))):
        return {}
    chi2 = max(0.0, 2 * (model.log_likelihood - null.log_likelihood))
    return {
        "chi2": chi2,
        "df": df,
        "p": chdtrc(df, chi2),
        "f2": (model.r2_marginal - null.r2_marginal) / (1 - model.r2_marginal),
        "singular": model.participant_variance == 0,
    }
