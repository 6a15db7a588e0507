"""The compiled loop that adds a chunk of scans to the GLM's sums.

It is a matrix product, written out because it also widens the scans to float64, forms their
lagged products and adds in place, all while a block is in the cache. With BLAS each of those is
a pass through memory of its own, and the whole takes over twice as long.
"""

import numpy as np

from socialrl.first_level.kernels import compiled

BLOCK = 256  # voxels
# Six scans times four columns keep a processor's vector registers and multipliers busy.
SCANS_AT_ONCE, COLUMNS_AT_ONCE = 6, 4


@compiled
def _six(values: np.ndarray, first: int, stride: int) -> tuple:
    i, j = first, first + 3 * stride
    a, b, c = values[i], values[i + stride], values[i + 2 * stride]
    return a, b, c, values[j], values[j + stride], values[j + 2 * stride]


@compiled
def _plus_dot(total: float, a: tuple, b: tuple) -> float:
    return total + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4] + a[5] * b[5]


@compiled
def add_chunk(
    chunk: np.ndarray,
    count: int,
    weights: np.ndarray,
    blocks: tuple[int, int],
    scans: np.ndarray,
    products: np.ndarray,
    lag_sums: np.ndarray,
) -> None:
    """Add `count` scans, which follow as many rows of `chunk` as the noise has lags.

    `weights` is columns x scans, padded with zeros. `products` is blocks x (columns x BLOCK) and
    `lag_sums` blocks x lags x BLOCK. `scans` is room for one block of the chunk.
    """
    order = lag_sums.shape[1] - 1
    for block in range(blocks[0], blocks[1]):
        for t in range(len(chunk)):
            source, now = chunk[t, block * BLOCK :], scans[t * BLOCK :]
            for v in range(BLOCK):
                now[v] = source[v]
            for lag in range(order + 1 if order <= t < order + count else 0):
                past, total = scans[(t - lag) * BLOCK :], lag_sums[block, lag]
                for v in range(BLOCK):
                    total[v] += now[v] * past[v]
        for column in range(0, len(weights), COLUMNS_AT_ONCE):
            out = products[block, column * BLOCK :]
            for t in range(0, count, SCANS_AT_ONCE):
                a, b = _six(weights[column], t, 1), _six(weights[column + 1], t, 1)
                c, d = _six(weights[column + 2], t, 1), _six(weights[column + 3], t, 1)
                rows = scans[(order + t) * BLOCK :]
                for v in range(BLOCK):
                    y = _six(rows, v, BLOCK)
                    out[v] = _plus_dot(out[v], a, y)
                    out[v + BLOCK] = _plus_dot(out[v + BLOCK], b, y)
                    out[v + 2 * BLOCK] = _plus_dot(out[v + 2 * BLOCK], c, y)
                    out[v + 3 * BLOCK] = _plus_dot(out[v + 3 * BLOCK], d, y)
