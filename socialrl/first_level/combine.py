"""One slope per regressor for all runs, each run weighted by its own noise in each voxel.

The weights differ from voxel to voxel, so each voxel needs a matrix inverse. To keep it small,
the regressors that occur in only one run are eliminated first: weights do not matter to them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from socialrl.first_level.basis import RANK_TOLERANCE, complement, orthonormal
from socialrl.first_level.model import Model
from socialrl.first_level.noise import variance_sensitivity

CHUNK_VALUES = 500_000


@dataclass(frozen=True)
class Combined:
    """The estimate of some rows of weights that are tested together."""

    effects: np.ndarray
    """Voxels x rows."""
    covariance: np.ndarray
    """Voxels x rows x rows."""
    df: np.ndarray


@dataclass(frozen=True)
class _RunPart:
    """What a run adds. The first axis is the noise class, and the innovations have variance 1."""

    direct: np.ndarray  # from its coefficients to the part of each effect that is its own
    own: np.ndarray  # the covariance of that part, for each pair of effects that is needed
    on_shared: np.ndarray  # the rest of each effect, as weights on the shared slopes
    score: np.ndarray  # from its coefficients to its evidence on the shared slopes
    information: np.ndarray  # the precision of that evidence
    inverse_df: np.ndarray  # what estimating the autocorrelation adds to each effect's 1 / df


def _products(left: np.ndarray, right: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Some entries of left' right. All of them would grow with the square of the contrasts."""
    return np.einsum("vsp,vsp->vp", left[:, :, pairs[0]], right[:, :, pairs[1]])


def _run_parts(
    model: Model, loadings: Sequence[np.ndarray], readouts: Sequence[np.ndarray], pairs: np.ndarray
) -> list[_RunPart]:
    occurs = [np.linalg.norm(loading, axis=0) > RANK_TOLERANCE for loading in loadings]
    is_shared = np.sum(occurs, axis=0) > 1
    views = [complement(loading[:, ~is_shared]) for loading in loadings]
    seen = [view.T @ loading[:, is_shared] for view, loading in zip(views, loadings, strict=True)]
    shared = np.split(orthonormal(np.vstack(seen)), np.cumsum([len(one) for one in seen])[:-1])
    parts = []
    for run, view, slopes, readout in zip(
        model.runs.values(), views, shared, readouts, strict=True
    ):
        precision = np.linalg.inv(view.T @ run.covariances @ view)
        regression = readout @ run.covariances @ view @ precision
        direct = readout - regression @ view.T
        own = _products((direct @ run.covariances).mT, direct.mT, pairs)
        weighted = slopes.T @ precision
        score, information = weighted @ view.T, weighted @ slopes
        regressors = readout @ run.covariances  # in the basis, as if each effect had just one
        lag_sums = np.einsum("lcej,cej->cel", regressors @ run.lag_products[:, None], regressors)
        inverse_df = variance_sensitivity(run.filters, lag_sums) / (2 * run.noise_df)
        parts.append(_RunPart(direct, own, regression @ slopes, score, information, inverse_df))
    return parts


def combine(
    model: Model, loadings: Sequence[np.ndarray], readouts: Sequence[np.ndarray]
) -> list[Combined]:
    """The best linear estimate of each test, with the covariance and df that fit its weights.

    `loadings` holds each run's basis x regressors, scaled to about unit norm. A readout is any
    unbiased estimate of a test: rows x the coefficients of all runs, side by side.
    """
    widths = np.cumsum([len(loading) for loading in loadings])[:-1]
    stops = np.cumsum([len(readout) for readout in readouts])
    tests = [slice(stop - len(rows), stop) for stop, rows in zip(stops, readouts, strict=True)]
    # Only the rows of one test need their covariances.
    pairs = np.hstack([np.mgrid[rows, rows].reshape(2, -1) for rows in tests])
    parts = _run_parts(model, loadings, np.hsplit(np.vstack(readouts), widths), pairs)
    n_voxels = len(model.noise_classes)
    results = [
        Combined(np.empty((n_voxels, n)), np.empty((n_voxels, n, n)), np.empty(n_voxels))
        for n in map(len, readouts)
    ]
    on_shared = np.sum([part.on_shared for part in parts], axis=0)
    n_shared = max(on_shared.shape[2], 1)
    size = max(CHUNK_VALUES // (n_shared * (len(parts) * n_shared + pairs.shape[1])), 1)
    for start in range(0, n_voxels, size):
        _combine_voxels(model, parts, on_shared, slice(start, start + size), tests, pairs, results)
    return results


def _combine_voxels(
    model: Model,
    parts: list[_RunPart],
    on_shared: np.ndarray,
    voxels: slice,
    tests: list[slice],
    pairs: np.ndarray,
    results: list[Combined],
) -> None:
    classes, runs = model.noise_classes[voxels], list(model.runs.values())
    variances = [run.variance[voxels, None, None] for run in runs]
    data = [run.coefficients[voxels, :, None].astype(float) for run in runs]
    effects = np.sum([p.direct[classes] @ y for p, y in zip(parts, data, strict=True)], axis=0)
    shares = np.stack([p.own[classes] * v[:, 0] for p, v in zip(parts, variances, strict=True)])
    run_df = np.array([run.df for run in runs], float)
    inflation = np.zeros_like(shares[0])

    if on_shared.shape[-1]:
        information = [p.information[classes] / v for p, v in zip(parts, variances, strict=True)]
        inverse = np.linalg.inv(sum(information))
        influence = inverse @ on_shared[classes].mT
        scores = [p.score[classes] @ y / v for p, y, v in zip(parts, data, variances, strict=True)]
        effects += influence.mT @ sum(scores)
        for number, weights in enumerate(information):
            pull = weights @ influence
            share = _products(influence, pull, pairs)
            shares[number] += share
            # The weights are estimates, which adds variance and hides as much again: Meier's
            # (1953) factor 1 + 4 sum w (1 - w) / df, here for several slopes at once.
            inflation += 4 / run_df[number] * (share - _products(pull, inverse @ pull, pairs))

    inverse_df = np.stack([part.inverse_df[classes] for part in parts])
    first = 0
    for rows, result in zip(tests, results, strict=True):
        n = rows.stop - rows.start
        entries, first = slice(first, first + n * n), first + n * n
        by_run = shares[:, :, entries].reshape(len(runs), -1, n, n)
        total = by_run.sum(axis=0)
        result.effects[voxels] = effects[:, rows, 0]
        result.covariance[voxels] = total + inflation[:, entries].reshape(-1, n, n)
        # Satterthwaite's (1946) df, from each run's part of the variance and from the filter.
        fractions = by_run / total if total.shape[-1] == 1 else np.linalg.inv(total) @ by_run
        spread = np.einsum("rvij,rvji,r->v", fractions, fractions, 1 / run_df)
        spread += np.einsum("rvii,rvi->v", fractions, inverse_df[:, :, rows])
        result.df[voxels] = total.shape[-1] / spread
