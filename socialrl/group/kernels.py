"""Compiled loops. Only TFCE, and permutations where someone lacks a voxel, need them."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def enhance(stat: np.ndarray, order: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """TFCE (Smith & Nichols 2009): the exact integral of sqrt(extent) * height^2 over height.

    `order` lists the voxels to use from the highest absolute value down. `neighbours` is -1 where
    there is none. Positive and negative voxels never join.
    """
    count = len(order)
    rank = np.empty(len(stat) + 1, np.int32)  # signed, from 1; the extra entry serves neighbour -1
    rank[:] = 0
    root = np.empty(count, np.int32)  # union-find over the ranks
    latest = np.empty(count, np.int32)  # per root: the voxel that joined last
    size = np.empty(count, np.int32)  # per root
    extent = np.empty(count, np.int32)  # of a voxel's cluster at the voxel's own height
    successor = np.empty(count, np.int32)  # the next voxel to join that cluster
    for step in range(count):
        voxel = order[step]
        sign = 1 if stat[voxel] > 0 else -1
        rank[voxel] = sign * (step + 1)
        root[step], size[step], successor[step] = step, 1, -1
        own = step
        for side in range(neighbours.shape[1]):
            other = sign * rank[neighbours[voxel, side]] - 1
            if other < 0:
                continue
            while root[other] != other:
                root[other] = root[root[other]]
                other = root[other]
            if other != own:
                successor[latest[other]] = step
                if size[other] > size[own]:
                    own, other = other, own
                root[other] = own
                size[own] += size[other]
        latest[own], extent[step] = step, size[own]

    result = np.empty(len(stat))
    result[:] = 0
    total, cubed = np.empty(count), np.empty(count)
    for step in range(count - 1, -1, -1):
        height = abs(np.float64(stat[order[step]]))
        cubed[step] = height * height * height / 3
        lower = successor[step]
        floor, below = (cubed[lower], total[lower]) if lower >= 0 else (0.0, 0.0)
        total[step] = below + np.sqrt(extent[step]) * (cubed[step] - floor)
        result[order[step]] = total[step]
    return result


@numba.njit(cache=True, nogil=True, fastmath=True)
def permuted_sums(
    weights: np.ndarray, residuals: np.ndarray, present: np.ndarray, shuffles: np.ndarray
) -> np.ndarray:
    """Sums x shuffles x columns, with each column's residuals permuted among its own people.

    A residual that lands on a missing person moves on along the same permutation. That gives a
    uniform permutation of those present, and nearly the same one as in the neighbouring voxels.
    """
    n_sums, n_people, n_columns = weights.shape
    sums = np.empty((n_sums, len(shuffles), n_columns), np.float32)
    moved = np.empty(n_people, np.float32)
    own = np.empty((n_sums, n_people), np.float32)
    for column in range(n_columns):
        for person in range(n_people):
            for index in range(n_sums):
                own[index, person] = weights[index, person, column]
            moved[person] = 0
        for shuffle in range(len(shuffles)):
            for person in range(n_people):
                if present[person, column]:
                    target = shuffles[shuffle, person]
                    while not present[target, column]:
                        target = shuffles[shuffle, target]
                    moved[target] = residuals[person, column]
            for index in range(n_sums):
                total = np.float32(0)
                for person in range(n_people):
                    total += own[index, person] * moved[person]
                sums[index, shuffle, column] = total
    return sums
