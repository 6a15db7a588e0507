"""Fits one model to one session, and approximates its evidence."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from socialrl.behavior import optimiser
from socialrl.behavior.layout import Layout
from socialrl.behavior.model import Sign
from socialrl.seeds import random_stream

# In the estimation space, from the default prior's median: a factor of about a million, at which
# the search stops, and of a thousand, beyond which an estimate counts as being on its bound.
SEARCH_LIMIT, BOUND = 14.0, 7.0
HESSIAN_STEPS = (1e-3, 1e-4)
# Less curvature than this is a posterior SD above 30 in the estimation space.
FLAT = 1e-3
DRAWS_PER_START = 10
TIE = 1e-3


@dataclass(frozen=True)
class Prior:
    """A Gaussian over a layout's free values, in the estimation space."""

    mean: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True)
class Estimate:
    """The best point, in the estimation space. `covariance` is NaN if the Hessian is singular."""

    layout: Layout
    x: np.ndarray
    signs: dict[str, float]
    covariance: np.ndarray
    log_likelihood: float
    log_joint: float
    converged: bool
    undetermined: tuple[str, ...]

    @property
    def failed(self) -> bool:
        return not math.isfinite(self.log_likelihood)

    @property
    def singular(self) -> bool:
        return bool(np.isnan(self.covariance).any())

    @property
    def at_bound(self) -> np.ndarray:
        return on_bound(self.layout, self.x)

    @property
    def laplace_evidence(self) -> float:
        if self.singular:
            return math.nan
        return self.log_joint + np.linalg.slogdet(2 * np.pi * self.covariance)[1] / 2

    @property
    def values(self) -> np.ndarray:
        """As `Layout.values`."""
        return self.layout.values_with(self.x, self.signs.values())


def default_prior(layout: Layout) -> Prior:
    return Prior(layout.prior_mean, np.diag(layout.prior_sd**2))


def _centre_and_unit(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    between = np.isfinite(layout.scales.lower) & np.isfinite(layout.scales.upper)
    unit = np.where(layout.scales.bounded, 1.0, np.maximum(1, layout.prior_sd / 2))
    return np.where(between, 0.0, layout.prior_mean), unit


def on_bound(layout: Layout, x: np.ndarray) -> np.ndarray:
    centre, unit = _centre_and_unit(layout)
    return np.abs(x - centre) > BOUND * unit


class Objective:
    """The optimiser's problem for some or all of a session's trials."""

    def __init__(
        self, layout: Layout, prior: Prior | None, signs: dict[str, float], rows: np.ndarray | slice
    ) -> None:
        self.layout, compiled = layout, layout.compiled
        values = layout.values.copy()
        for name, sign in signs.items():
            values[layout.index[name]] = sign
        trials, cell_of_trial = layout.session.trials[rows], layout.cell_of_trial[rows]
        cells = np.empty(layout.slots.size)
        states = np.empty((len(layout.session.trials), len(compiled.types.initial)))
        # The walk holds only their addresses, so they must be kept alive here.
        self._arrays = (trials, cell_of_trial, cells, states, np.zeros(1, compiled.types.out))
        addresses = [array.ctypes.data for array in self._arrays]
        centre, unit = _centre_and_unit(layout)
        self.least, self.most = centre - SEARCH_LIMIT * unit, centre + SEARCH_LIMIT * unit
        mean = prior.mean if prior else centre
        self.problem = optimiser.Problem(
            walk=np.array([compiled.function.address, len(trials), *addresses]),
            space=np.array([layout.scales.lower, layout.scales.upper, self.least, self.most, mean]),
            precision=np.linalg.inv(prior.covariance) if prior else np.empty((0, 0)),
            values=values,
            slots=layout.slots.ravel(),
            cells=cells,
        )

    def costs(self, points: np.ndarray) -> np.ndarray:
        costs = np.empty(len(points))
        optimiser.evaluate(np.ascontiguousarray(points), self.problem, costs)
        return self._unless_crashed(costs)

    def descend(self, starts: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The minimum nearest to each start, with rows of (cost, converged)."""
        points = np.clip(starts, self.least, self.most)
        results, size = np.empty((len(points), 2)), points.shape[1]
        optimiser.descend(points, free, self.problem, results, np.empty((size + 6, size)))
        return points, self._unless_crashed(results)

    def best(self, starts: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, float, bool]:
        points, results = self.descend(starts, free)
        best = results[:, 0].argmin()
        return points[best], results[best, 0], bool(results[best, 1])

    def _unless_crashed(self, costs: np.ndarray) -> np.ndarray:
        if (costs == -np.inf).any():
            raise self.layout.compiled.crash()
        return costs


def _starts(whole: Objective, prior: Prior | None, count: int, seed: int) -> np.ndarray:
    """The prior's mean, then draws around it, leaving out those that the model rejects."""
    layout = whole.layout
    # Drawn by the parameter's name, so that equal or nested models search from the same points.
    streams = [random_stream(seed, "starts", *layout.session.key, name) for name in layout.free]
    shape = (len(streams), count * DRAWS_PER_START)
    noise = np.reshape([stream.normal(size=shape[1]) for stream in streams], shape).T
    # A likelihood alone often peaks near the bounds, far from what the prior expects.
    widening = np.where(layout.scales.bounded, 1.5 if prior else 2.5, 1.0)
    prior = prior or default_prior(layout)
    spread = np.sqrt(np.diag(prior.covariance)) * widening
    draws = prior.mean + spread * noise
    draws[0] = prior.mean
    viable = np.empty((0, len(spread)))
    for batch in np.split(draws, DRAWS_PER_START):
        viable = np.concatenate([viable, batch[np.isfinite(whole.costs(batch))]])
        if len(viable) >= count:
            break
    return viable[:count] if len(viable) else draws[:1]


def _search(
    whole: Objective, parts: list[tuple[np.ndarray, Objective]], starts: np.ndarray
) -> tuple[np.ndarray, float, bool]:
    """The best minimum found from `starts`.

    With a value per block, a start is rarely good for all blocks at once, so each block also gets
    its own search from every start.
    """
    everything = np.arange(starts.shape[1])
    if len(parts) < 2:
        return whole.best(starts, everything)

    def sweep(x: np.ndarray) -> tuple[np.ndarray, float, bool]:
        for free, part in parts:
            points = np.tile(x, (len(starts) + 1, 1))
            points[1:, free] = starts[:, free]
            x = part.best(points, free)[0]
        return whole.best(x[None], everything)

    shared = np.flatnonzero([name in whole.layout.model.parameters for name in whole.layout.free])
    if not len(shared):
        return sweep(starts[0])
    # What suits a block depends on the shared values: try their first and most extreme starts.
    trying = {0, *starts[:, shared].argmin(axis=0), *starts[:, shared].argmax(axis=0)}
    best = min((sweep(starts[i]) for i in sorted(trying)), key=lambda found: found[1])
    return sweep(best[0])


@cache
def _stencil(size: int) -> np.ndarray:
    """Steps along each pair of axes, both ways. A pair of one axis is a double step."""
    rows, columns = np.triu_indices(size)
    pairs = np.eye(size)[rows] + np.eye(size)[columns]
    pairs[rows == columns] /= 2
    return np.concatenate([pairs, -pairs])


def _covariance(whole: Objective, x: np.ndarray, cost: float) -> np.ndarray:
    """The inverse of the Hessian, by central differences."""
    size = len(x)
    for step in HESSIAN_STEPS if math.isfinite(cost) else ():
        costs = whole.costs(x + step * _stencil(size))
        if np.isfinite(costs).all():
            along = np.zeros((size, size))
            along[np.triu_indices(size)] = (costs - cost).reshape(2, -1).sum(axis=0) / step**2
            single = np.diag(along)
            mixed = np.triu(along - single - single[:, None], 1) / 2
            hessian = mixed + mixed.T + np.diag(single)
            if (np.linalg.eigvalsh(hessian) > FLAT).all():
                return np.linalg.inv(hessian)
            break
    return np.full((size, size), np.nan)


def estimate(
    layout: Layout, prior: Prior | None, n_starts: int, seed: int, previous: Estimate | None = None
) -> Estimate:
    """Maximise the log joint, or the likelihood if `prior` is None.

    A `previous` estimate is one more start, and its signs are kept.
    """
    separable = layout.separable() if layout.model.vary and n_starts else []

    def search(signs: dict[str, float], rows: np.ndarray | None = None) -> tuple:
        whole = Objective(layout, prior, signs, slice(None) if rows is None else rows)
        parts = [
            (free, Objective(layout, prior, signs, part))
            for free, part in separable
            if rows is None or rows[part].all()
        ]
        starts = [previous.x[None]] if previous else []
        if n_starts:
            starts.append(_starts(whole, prior, n_starts, seed))
        return whole, *_search(whole, parts, np.concatenate(starts))

    signs = previous.signs if previous else dict.fromkeys(layout.signs, 1.0)
    undetermined = previous.undetermined if previous else ()
    for name in () if previous else layout.signs:
        rows = _deciding_rows(layout, name)
        plus, minus = (search(signs | {name: sign}, rows)[2] for sign in (1.0, -1.0))
        signs[name] = -1.0 if minus < plus - TIE else 1.0
        undetermined += (name,) * bool(not abs(plus - minus) > TIE)
    whole, x, cost, converged = search(signs)

    log_likelihood = log_joint = -cost
    if prior:
        log_likelihood += (x - prior.mean) @ whole.problem.precision @ (x - prior.mean) / 2
        log_joint -= np.linalg.slogdet(2 * np.pi * prior.covariance)[1] / 2
        log_joint -= len(signs) * math.log(2)
    covariance = _covariance(whole, x, cost)
    return Estimate(
        layout, x, signs, covariance, log_likelihood, log_joint, converged, undetermined
    )


def _deciding_rows(layout: Layout, name: str) -> np.ndarray:
    """The chains that hold the trials on which a sign is chosen; all, if there are none."""
    sign, trials = layout.model.parameters[name], layout.session.trials
    assert isinstance(sign, Sign)
    chains = trials["chain"][sign.chosen_on(layout.session) & (trials["scored"] == 1)]
    return np.isin(trials["chain"], chains) if len(chains) else np.ones(len(trials), bool)
