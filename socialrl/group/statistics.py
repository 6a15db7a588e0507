"""Test statistics, written so that shuffled data enter only through weighted sums over people.

A statistic offers `weights` (sums x people x columns). One matrix product then gives those sums for
a block of shuffles, and `moments` turns them into estimates and their covariance. Whatever else it
needs is a sum of squares, which sign flips leave unchanged.

Columns are voxels or ROIs. In arrays that describe the design, the column axis has length 1 when
every column has every person.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import special

from socialrl.group.design import Design

Vector = list[np.ndarray]
Triangle = list[list[np.ndarray]]  # the lower half of a symmetric matrix

# Residuals have unit length, so a variance this small is rounding error.
TINY = 1e-20


class Basis:
    """The design, made orthonormal over the people whom each column has."""

    def __init__(self, design: Design, present: np.ndarray) -> None:
        self.design = design
        self.present = present[:, :1] if present.all() else present
        # A triangular transform keeps the null model in the leading vectors.
        self.transform = np.linalg.inv(np.linalg.cholesky(gram(design, self.present)))
        self.vectors = (design.matrix @ self.transform.transpose(1, 2, 0)) * self.present
        self.df = self.present.sum(axis=0) - len(self.vectors)

    def project(self, data: np.ndarray) -> np.ndarray:
        """Vectors x columns. Missing data must be 0."""
        return np.einsum("vjk,kv->jv", self.transform, self.design.matrix.T @ data)

    def coefficients(self, projections: np.ndarray) -> np.ndarray:
        """Of the design's own columns, for the model made of the leading vectors."""
        return np.einsum("vjk,jv->kv", self.transform[:, : len(projections)], projections)

    def residuals(self, data: np.ndarray, null: bool = False) -> np.ndarray:
        projections = self.project(data)[: -self.design.n_tested if null else None]
        residuals = data - np.dot(self.design.matrix, self.coefficients(projections))
        return residuals if self.present.all() else residuals * self.present

    def leverage(self, null: bool = False) -> np.ndarray:
        return (self.vectors[: -self.design.n_tested if null else None] ** 2).sum(axis=0)

    @property
    def unit(self) -> np.ndarray:
        """The last projection times this is the estimate."""
        return self.transform[:, -1, -1] * self.design.unit


def gram(design: Design, present: np.ndarray) -> np.ndarray:
    """X'X over the people present, per column."""
    n, width = design.matrix.shape
    products = (design.matrix[:, :, None] * design.matrix[:, None, :]).reshape(n, -1)
    return (present.T @ products).reshape(-1, width, width)


class Statistic(ABC):
    weights: np.ndarray
    square_weights: np.ndarray

    def __init__(self, basis: Basis) -> None:
        self.n_tested, self.residual_df = basis.design.n_tested, basis.df

    def squares(self, residuals: np.ndarray) -> np.ndarray:
        return weighted_sums(self.square_weights, residuals**2).astype(residuals.dtype)

    @abstractmethod
    def moments(self, sums: np.ndarray, squares: np.ndarray) -> tuple[Vector, Triangle]:
        """The tested estimates and their covariance, from sums x shuffles x columns."""

    def value(self, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """t for one estimate, and Wald's F for several."""
        estimates, covariance = self.moments(sums, squares)
        white = _whiten(_cholesky(covariance), estimates)
        return white[0] if self.n_tested == 1 else _squared_length(white) / self.n_tested

    def df(self, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        return self.residual_df


class Ordinary(Statistic):
    """The classical t and F."""

    def __init__(self, basis: Basis) -> None:
        super().__init__(basis)
        self.weights, self.square_weights = basis.vectors, basis.present[None].astype(float)

    def moments(self, sums: np.ndarray, squares: np.ndarray) -> tuple[Vector, Triangle]:
        variance = (squares[0] - _dot(sums, sums)) / self.residual_df.astype(sums.dtype)
        zero = np.zeros((), sums.dtype)
        return list(sums[-self.n_tested :]), [[zero] * a + [variance] for a in range(self.n_tested)]


class Hc3(Statistic):
    """The sandwich estimator that weighs squared residuals by 1/(1-h)^2 (MacKinnon & White 1985).

    With u = Q'y, an entry of the covariance is sum(c (y - Qu)^2) = sum(c y^2) + u'g. As
    g = Q'CQ Q'y - 2 Q'Cy is linear in y, it too is a set of weighted sums.
    """

    def __init__(self, basis: Basis) -> None:
        super().__init__(basis)
        vectors = basis.vectors
        tested = vectors[-self.n_tested :] / (1 - basis.leverage())
        pairs = [tested[a] * tested[b] for a in range(self.n_tested) for b in range(a + 1)]
        self.square_weights = np.array(pairs)
        by_column = np.ascontiguousarray(vectors.transpose(2, 0, 1))
        weights = [by_column]
        for c in pairs:
            weighted = by_column * c.T[:, None]
            weights.append(weighted @ by_column.transpose(0, 2, 1) @ by_column - 2 * weighted)
        self.weights = np.concatenate(weights, axis=1).transpose(1, 2, 0)

    def moments(self, sums: np.ndarray, squares: np.ndarray) -> tuple[Vector, Triangle]:
        u, *g = sums.reshape(len(squares) + 1, -1, *sums.shape[1:])
        entries = (square + _dot(u, linear) for square, linear in zip(squares, g, strict=True))
        covariance = [[next(entries) for _ in range(a + 1)] for a in range(self.n_tested)]
        return list(u[-self.n_tested :]), covariance


class Welch(Statistic):
    """Contrasts of cell means, each cell with its own variance.

    This is Johansen's (1980) test, which for a single factor is Welch's t or F.
    """

    def __init__(self, basis: Basis) -> None:
        super().__init__(basis)
        cells = basis.design.cells
        members = np.eye(cells.max() + 1)[cells].T[:, :, None] * basis.present
        sizes = members.sum(axis=1, keepdims=True)
        self.weights = self.square_weights = members / sizes
        self.cell_df = (sizes - 1).astype(np.float32)
        # The tested vectors are constant within cells, so they are contrasts of the cell means.
        tested = basis.vectors[-self.n_tested :]
        self.contrasts = np.einsum("aiv,civ->acv", tested, members)[:, :, None]

    def _variances_of_means(self, means: np.ndarray, squares: np.ndarray) -> np.ndarray:
        return (squares[:, None] - means * means) / self.cell_df

    def moments(self, sums: np.ndarray, squares: np.ndarray) -> tuple[Vector, Triangle]:
        rows, variances = self.contrasts.astype(sums.dtype), self._variances_of_means(sums, squares)
        covariance = [[_dot(a * b, variances) for b in rows[: i + 1]] for i, a in enumerate(rows)]
        return [_dot(row, sums) for row in rows], covariance

    def _uncertainty(self, factor: Triangle, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Johansen's A: each cell's squared share of the covariance, over its df."""
        white = _whiten(factor, list(self.contrasts.astype(sums.dtype)))
        shares = _squared_length(white) * self._variances_of_means(sums, squares)
        return _dot(shares, shares / self.cell_df)

    def value(self, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        if (q := self.n_tested) == 1:
            return super().value(sums, squares)
        estimates, covariance = self.moments(sums, squares)
        factor = _cholesky(covariance)
        divisor = q + 2 * (q - 1) / (q + 2) * self._uncertainty(factor, sums, squares)
        return _squared_length(_whiten(factor, estimates)) / divisor

    def df(self, sums: np.ndarray, squares: np.ndarray) -> np.ndarray:
        factor = _cholesky(self.moments(sums, squares)[1])
        uncertainty = np.maximum(self._uncertainty(factor, sums, squares)[0], TINY)
        return self.n_tested * (self.n_tested + 2) / (3 * uncertainty)


STATISTICS: dict[str, type[Ordinary | Hc3 | Welch]] = {
    "ordinary": Ordinary,
    "hc3": Hc3,
    "welch": Welch,
}


def weighted_sums(weights: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Sums x columns, for data as they are."""
    if weights.shape[2] == 1:
        return weights[:, :, 0] @ data
    return np.einsum("miv,iv->mv", weights, data)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("j...,j...->...", left, right)


def _squared_length(vector: Vector) -> np.ndarray:
    return sum((x * x for x in vector[1:]), vector[0] * vector[0])


def _cholesky(matrix: Triangle) -> Triangle:
    """Entry by entry: the matrices are tiny and there are millions of them."""
    factor: Triangle = []
    for row in matrix:
        left = _whiten(factor, row[:-1])
        rest = row[-1] - _squared_length(left) if left else row[-1]
        factor.append([*left, np.sqrt(np.maximum(rest, TINY))])
    return factor


def _whiten(factor: Triangle, vector: Vector) -> Vector:
    white: Vector = []
    for row, entry in zip(factor, vector, strict=True):
        for weight, earlier in zip(row, white, strict=False):
            entry = entry - weight * earlier
        white.append(entry / row[-1])
    return white


def evidence(stat: np.ndarray, tail: str) -> np.ndarray:
    """The statistic turned so that larger values speak more against the null hypothesis."""
    return np.abs(stat) if tail == "both" else stat if tail == "positive" else -stat


def upper_tail(height: np.ndarray | float, df1: int, df2: np.ndarray | float) -> np.ndarray:
    """P(t > height) if df1 is 1, or else P(F > height)."""
    height = np.asarray(height, float)
    return special.stdtr(df2, -height) if df1 == 1 else special.fdtrc(df1, df2, height)


def height_of(p: np.ndarray | float, df1: int, df2: np.ndarray | float) -> np.ndarray:
    """The inverse of `upper_tail`."""
    if df1 == 1:
        return -special.stdtrit(df2, p)
    return df2 / df1 * (1 / special.betaincinv(df2 / 2, df1 / 2, p) - 1)


def parametric_p(design: Design, stat: np.ndarray, df: np.ndarray | float) -> np.ndarray:
    return upper_tail(evidence(stat, design.tail), design.n_tested, df) * (1 + design.two_sided)
