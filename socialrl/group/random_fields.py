"""Family-wise p values of smooth t and F fields (Worsley et al. 1996; Friston et al. 1994)."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import gamma, gammaln

from socialrl.group.statistics import height_of, upper_tail

ROUGHNESS = 4 * np.log(2)  # the variance of the derivative of a unit field with an FWHM of 1


@dataclass(frozen=True)
class RandomField:
    """A t field if df1 is 1, or else an F field, in a search volume."""

    resels: np.ndarray
    """The resel counts in 0 to 3 dimensions."""
    n_voxels: int
    df1: int
    df2: float
    tails: int = 1

    def densities(self, height: np.ndarray | float) -> np.ndarray:
        """Euler-characteristic densities per resel, in 0 to 3 dimensions."""
        u, k, v = np.asarray(height, float), self.df1, self.df2
        if k == 1:
            decay = (1 + u**2 / v) ** ((1 - v) / 2)
            ratio = np.exp(gammaln((v + 1) / 2) - gammaln(v / 2)) / np.sqrt(v / 2)
            shapes = [
                decay * h / np.sqrt(2 * np.pi) for h in (1, ratio * u, (v - 1) / v * u**2 - 1)
            ]
        else:
            x = k * u / v
            polynomials = (
                1,
                (v - 1) * x - (k - 1),
                (v - 1) * (v - 2) * x**2 - (2 * v * k - v - k - 1) * x + (k - 1) * (k - 2),
            )
            shared = -gammaln(v / 2) - gammaln(k / 2) - (v + k - 2) / 2 * np.log1p(x)
            shapes = [
                np.exp(shared + gammaln((v + k - d) / 2) + (k - d) / 2 * np.log(x))
                * 2 ** (1 - d / 2)
                * polynomial
                for d, polynomial in enumerate(polynomials, start=1)
            ]
        scaled = [shape * (ROUGHNESS / (2 * np.pi)) ** (d / 2) for d, shape in enumerate(shapes, 1)]
        return np.array([upper_tail(u, k, v), *scaled])

    def expected_clusters(self, height: np.ndarray | float) -> np.ndarray:
        return self.tails * self.resels @ self.densities(height)

    def p_peak(self, height: np.ndarray) -> np.ndarray:
        """The random-field or the Bonferroni p, whichever is smaller."""
        tail = upper_tail(height, self.df1, self.df2)
        # At low heights the Euler characteristic counts holes too, and is no guide.
        high = np.flatnonzero(tail <= 0.1)
        expected = self.expected_clusters(height[high])
        p = np.minimum(self.tails * self.n_voxels * tail, 1)
        p[high] = np.fmin(p[high], np.where(expected > 0, -np.expm1(-expected), 1))
        return p

    def peak_threshold(self, alpha: float) -> float:
        """By bisection, between the uncorrected and the Bonferroni height."""
        levels = alpha / self.tails / np.array([1, self.n_voxels])
        low, high = height_of(levels, self.df1, self.df2)
        for _ in range(40):
            middle = (low + high) / 2
            low, high = (low, middle) if self.p_peak(np.array([middle])) < alpha else (middle, high)
        return float(high)

    def expected_cluster_resels(self, height: float) -> float:
        """NaN with so few degrees of freedom that the field has poles."""
        densities = self.densities(height)
        return densities[0] / densities[3] if self.df2 > 3 and densities[3] > 0 else np.nan

    def p_cluster(self, size_resels: np.ndarray, height: float) -> np.ndarray:
        relative = size_resels / self.expected_cluster_resels(height)
        uncorrected = np.exp(-((gamma(2.5) * relative) ** (2 / 3)))
        expected = self.expected_clusters(height)
        return -np.expm1(-(expected if expected > 0 else np.nan) * uncorrected)


def resel_counts(mask: np.ndarray, fwhm_voxels: np.ndarray) -> np.ndarray:
    """From the numbers of points, edges, faces and cubes that the mask's voxels span."""
    spans = [axes for size in range(4) for axes in combinations(range(3), size)]
    cells = {axes: _count_cells(mask, axes) for axes in spans}
    resels = np.zeros(4)
    for axes in spans:
        net = sum((-1) ** (len(s) - len(axes)) * cells[s] for s in spans if set(axes) <= set(s))
        resels[len(axes)] += net / fwhm_voxels[list(axes)].prod()
    return resels


def _count_cells(mask: np.ndarray, axes: tuple[int, ...]) -> int:
    for axis in axes:
        mask = np.delete(mask, 0, axis) & np.delete(mask, -1, axis)
    return int(mask.sum())
