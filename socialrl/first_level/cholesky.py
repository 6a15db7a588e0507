"""Solves a small system for each voxel. Voxels are the last axis, so that the loops over them use
vector instructions; LAPACK, one matrix at a time, takes several times as long."""

import numpy as np

from socialrl.first_level.kernels import compiled


@compiled
def factor(matrices: np.ndarray) -> None:
    """Overwrite the lower half with L, where LL' is the matrix."""
    size, _, count = matrices.shape
    for i in range(size):
        for j in range(i + 1):
            entry, diagonal = matrices[i, j], matrices[j, j]
            for k in range(j):
                a, b = matrices[i, k], matrices[j, k]
                for v in range(count):
                    entry[v] -= a[v] * b[v]
            for v in range(count):
                entry[v] = np.sqrt(entry[v]) if i == j else entry[v] / diagonal[v]


@compiled
def substitute(factors: np.ndarray, values: np.ndarray, transposed: bool) -> None:
    """Multiply `values` (size x columns x voxels) in place by the inverse of L, or of L'."""
    size, columns, count = values.shape
    for column in range(columns):
        for step in range(size):
            i = size - 1 - step if transposed else step
            entry, diagonal = values[i, column], factors[i, i]
            for k in range(i + 1, size) if transposed else range(i):
                a, b = factors[max(i, k), min(i, k)], values[k, column]
                for v in range(count):
                    entry[v] -= a[v] * b[v]
            for v in range(count):
                entry[v] /= diagonal[v]
