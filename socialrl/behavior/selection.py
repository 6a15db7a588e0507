"""Random-effects selection among models and among families of models."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from socialrl.errors import UserError
from socialrl.seeds import random_stream

CHAINS, BURN_IN, KEPT = 32, 400, 1200
GRID_POINTS = 4000


def select(
    log_evidence: pd.DataFrame | np.ndarray,
    families: Mapping[str, str] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Compare the models of a participants x models table, or the `families` that they belong to.

    Gives a row per model or family: its expected `frequency` in the population, the probability
    `xp` that it is the most frequent, the same protected against equal frequencies (`pxp`), and
    the omnibus risk `bor` that all are equal. Families have no `pxp` or `bor`.
    """
    table = pd.DataFrame(log_evidence)
    if "participant_id" in table:
        table = table.set_index("participant_id")
    values = table.to_numpy(float)
    if table.empty:
        raise UserError("Model selection needs at least one participant and one model.")
    if (wrong := ~np.isfinite(values.max(axis=1))).any():
        raise UserError(
            f"Participant {table.index[wrong][0]} lacks a log evidence. Model selection needs one "
            "for every participant and model."
        )
    relative = values - values.max(axis=1, keepdims=True)
    if families is None:
        return _select_models(relative).set_axis(table.columns.rename("model"))
    if unplaced := [str(model) for model in table if model not in families]:
        raise UserError(f"Every model needs a family. Give one for {', '.join(unplaced)}.")
    membership = pd.Series([families[model] for model in table], table.columns.astype(str))
    return _select_families(relative, membership, seed)


def _select_models(evidence: np.ndarray) -> pd.DataFrame:
    """Variational Bayes with one prior count per model (Stephan et al. 2009)."""
    from scipy.special import digamma, expit, gammaln, logsumexp

    n_models, likelihood = evidence.shape[1], np.exp(evidence)
    alpha = np.ones(n_models)
    for _ in range(100_000):
        weights = likelihood * np.exp(digamma(alpha) - digamma(alpha.sum()))
        previous, alpha = alpha, 1 + (weights / weights.sum(axis=1, keepdims=True)).sum(axis=0)
        if np.abs(alpha - previous).max() < 1e-10:
            break

    # The free energy, against the evidence for equal frequencies (Rigoux et al. 2014).
    log_frequency = digamma(alpha) - digamma(alpha.sum())
    divergence = gammaln(alpha.sum()) - gammaln(alpha).sum() - gammaln(n_models)
    divergence += (alpha - 1) @ log_frequency
    free_energy = logsumexp(evidence + log_frequency, axis=1).sum() - divergence
    bor = expit(np.log(likelihood.mean(axis=1)).sum() - free_energy)
    xp = exceedance(alpha)
    pxp = (1 - bor) * xp + bor / n_models
    return pd.DataFrame({"frequency": alpha / alpha.sum(), "xp": xp, "pxp": pxp, "bor": bor})


def exceedance(alpha: np.ndarray) -> np.ndarray:
    """The chance that each share of a Dirichlet is the largest, by quadrature.

    The shares are proportional to independent gamma variables.
    """
    from scipy.special import gammainc, gammainccinv, gammaincinv, gammaln

    low, high = gammaincinv(alpha.max(), 1e-13), gammainccinv(alpha.max(), 1e-13)
    log_x, step = np.linspace(np.log(low), np.log(high), GRID_POINTS, retstep=True)
    shape, x = alpha[:, None], np.exp(log_x)
    below = gammainc(shape, x)
    density = np.exp(shape * log_x - x - gammaln(shape))
    return np.minimum((density * below.prod(axis=0) / below).sum(axis=1) * step, 1)


def _select_families(evidence: np.ndarray, membership: pd.Series, seed: int) -> pd.DataFrame:
    """Gibbs sampling, with one prior count per family (Penny et al. 2010)."""
    names = pd.Index(membership.unique(), name="family")
    # Sorted, so that the draws do not depend on the order of models or participants.
    order = membership.index.argsort()
    likelihood = np.exp(evidence[:, order])
    likelihood = likelihood[np.lexsort(likelihood.T)]
    belongs = (membership.to_numpy()[order, None] == names.to_numpy()).astype(float)
    prior = belongs @ (1 / belongs.sum(axis=0))

    stream, n_models = random_stream(seed, "families"), len(prior)
    offsets = n_models * np.arange(CHAINS)[:, None]
    counts, shares = np.zeros((CHAINS, n_models), int), []
    for _ in range(BURN_IN + KEPT):
        frequency = stream.gamma(prior + counts) + 1e-300
        frequency /= frequency.sum(axis=1, keepdims=True)
        shares.append(frequency @ belongs)
        # Assign every participant to a model, in every chain.
        left = stream.random((CHAINS, len(likelihood))) * (frequency @ likelihood.T)
        assigned = np.zeros(left.shape, int)
        for model in range(n_models - 1):
            left -= frequency[:, model, None] * likelihood[:, model]
            assigned += left > 0
        counts = np.bincount((assigned + offsets).ravel(), minlength=counts.size).reshape(
            CHAINS, -1
        )
    kept = np.concatenate(shares[BURN_IN:])
    xp = np.bincount(kept.argmax(axis=1), minlength=len(names)) / len(kept)
    columns = {"frequency": kept.mean(axis=0), "xp": xp, "pxp": np.nan, "bor": np.nan}
    return pd.DataFrame(columns, index=names)
