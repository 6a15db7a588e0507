"""The compiled loops that touch every voxel of every volume. Volumes are indexed [z, y, x].

They work on each volume's difference from a reference volume. The difference is small, so
float32 holds it well, whatever the baseline.
"""

import numpy as np
from numba import njit

# These flags let the compiler use vector instructions, and keep the meaning of NaN.
compiled = njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")
ByAxis = tuple[np.ndarray, ...]


@compiled
def _filter(source: np.ndarray, starts: np.ndarray, taps: np.ndarray, out: np.ndarray) -> None:
    """out[i] = the sum of taps[k] * source[starts[k] + i], for symmetric taps.

    Three pairs of taps go through the data at a time, as memory limits this more than arithmetic.
    The middle tap is a pair of halves, and pairs beyond it weigh nothing.
    """
    middle = len(taps) // 2
    for k in range(0, middle + 1, 3):
        u, a, b = _pair(source, starts, taps, k)
        v, c, d = _pair(source, starts, taps, k + 1)
        w, e, f = _pair(source, starts, taps, k + 2)
        if k == 0:
            for i in range(len(out)):
                out[i] = u * (a[i] + b[i]) + v * (c[i] + d[i]) + w * (e[i] + f[i])
        else:
            for i in range(len(out)):
                out[i] += u * (a[i] + b[i]) + v * (c[i] + d[i]) + w * (e[i] + f[i])


@compiled
def _pair(
    source: np.ndarray, starts: np.ndarray, taps: np.ndarray, k: int
) -> tuple[np.float32, np.ndarray, np.ndarray]:
    middle = len(taps) // 2
    share = 1.0 if k < middle else 0.5 if k == middle else 0.0
    k = min(k, middle)
    return np.float32(share * taps[k]), source[starts[k] :], source[starts[-1 - k] :]


@compiled
def _fill_plane(
    now: np.ndarray, then: np.ndarray, slope: float, ys: np.ndarray, xs: np.ndarray, out: np.ndarray
) -> None:
    """A slice's difference from the reference at rows `ys` and columns `xs`; 0 if not finite."""
    first, width = xs.min(), xs.max() + 1 - xs.min()
    pad = (len(xs) - width) // 2
    one = np.float32(1)  # turns each type into the narrowest float that holds it exactly
    for y in range(len(ys)):
        a, b, row = now[ys[y], first:], then[ys[y], first:], out[y * len(xs) :]
        inside = row[pad:]
        for x in range(width):
            change = np.float32(one * a[x] - one * b[x]) * np.float32(slope)
            inside[x] = change if abs(change) < np.inf else np.float32(0)
        for x in range(pad):
            row[x] = inside[xs[x] - first]
            inside[width + x] = inside[xs[pad + width + x] - first]


@compiled
def smooth(
    volume: np.ndarray,
    reference: np.ndarray,
    slope: float,
    axes: ByAxis,
    taps: ByAxis,
    places: np.ndarray,
    slice_starts: np.ndarray,
    out: np.ndarray,
) -> None:
    """The smoothed difference from the reference, in the mask. `Smoother` makes the arguments.

    Each slice is filtered along y and x into a ring of the few slices that the z filter spans,
    so the work stays in the processor's cache.
    """
    zs, ys, xs = axes
    z_taps, y_taps, x_taps = taps
    size = (len(ys) - len(y_taps) + 1) * len(xs)
    plane = np.empty(len(ys) * len(xs), np.float32)
    line = np.zeros(size + len(x_taps), np.float32)
    ring = np.empty(len(z_taps) * size, np.float32)
    y_starts, x_starts = np.arange(len(y_taps)) * len(xs), np.arange(len(x_taps))
    ready = zs.min()
    for z in range(len(slice_starts) - 1):
        window = zs[z : z + len(z_taps)]
        while ready <= window.max():
            _fill_plane(volume[ready], reference[ready], slope, ys, xs, plane)
            _filter(plane, y_starts, y_taps, line[:size])
            _filter(line, x_starts, x_taps, ring[ready % len(z_taps) * size :][:size])
            ready += 1
        wanted = places[slice_starts[z] : slice_starts[z + 1]]
        if len(wanted):
            low, high = wanted[0], wanted[-1] + 1
            _filter(ring, window % len(z_taps) * size + low, z_taps, line[low:high])
            target = out[slice_starts[z] :]
            for i in range(len(wanted)):
                target[i] = line[wanted[i]]


@compiled
def track(
    volume: np.ndarray,
    voxels: np.ndarray,
    reference: np.ndarray,
    slope: float,
    counted: bool,
    latest: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> float:
    """Add the mask's unsmoothed differences to their sums; return the squared step from `latest`.

    A value that is not finite spoils its voxel's sum, which is how the voxel leaves the mask.
    """
    step = 0.0
    for i in range(len(voxels)):
        change = (np.float64(volume[voxels[i]]) - reference[i]) * slope
        if counted:
            sums[i] += change
            squares[i] += change * change
        value = np.float32(change) if abs(change) < 1e30 else np.float32(0)
        step += np.float64(value - latest[i]) ** 2
        latest[i] = value
    return step
