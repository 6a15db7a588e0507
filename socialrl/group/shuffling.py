"""The statistic under sign flips or permutations of the null model's residuals (Winkler 2014)."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from socialrl.group.design import Design
from socialrl.group.fitting import prepare
from socialrl.group.statistics import STATISTICS, Basis
from socialrl.seeds import random_stream

BLOCK_VALUES = 32_000_000  # statistics that one thread holds at a time
TILE_VALUES = 400_000  # weighted sums that are worked on at a time, to stay in the cache

Summary = TypeVar("Summary")


def block_size(n_columns: int) -> int:
    return int(np.clip(BLOCK_VALUES // n_columns, 32, 1000))


class Shuffler:
    """Null statistics for some columns of the data, which must be testable."""

    def __init__(self, design: Design, data: np.ndarray, columns: np.ndarray) -> None:
        self.design = design
        self.block_size = block_size(len(columns))
        self.complete = STATISTICS[design.statistic](Basis(design, np.ones((len(data), 1), bool)))
        # Tiles run in the order of `self.columns`: first those with everyone, then the rest.
        partial = np.isnan(data.sum(axis=0))[columns]
        self.columns = np.concatenate([columns[~partial], columns[partial]])
        width = max(
            32, TILE_VALUES // (len(self.complete.weights) * max(self.block_size, len(data)))
        )
        self.tiles = [
            self._tile(data[:, part[start : start + width]])
            for part in (columns[~partial], columns[partial])
            for start in range(0, len(part), width)
        ]

    def _tile(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The null model's residuals at unit length, and who is present unless everyone is."""
        basis, values = prepare(self.design, values)
        residuals = basis.residuals(values, null=True)
        if self.design.shuffle == "sign flips":
            # Fitting shrinks residuals most where leverage is high (Davidson & Flachaire 2008).
            residuals /= np.sqrt(1 - basis.leverage(null=True))
        residuals /= np.linalg.norm(residuals, axis=0)
        return residuals.astype(
            np.float32, order="C"
        ), None if basis.present.all() else basis.present

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Shuffles x people: signs, or the row of the design that each residual goes to."""
        n = len(self.design.ids)
        if self.design.shuffle == "sign flips":
            return np.where(rng.random((count, n)) < 0.5, np.float32(1), np.float32(-1))
        return rng.permuted(np.tile(np.arange(n), (count, 1)), axis=1)

    def statistics(self, shuffles: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Fill `out`, shuffles x `self.columns`."""
        flips = self.design.shuffle == "sign flips"
        weights = self.complete.weights[:, :, 0].astype(np.float32)
        shuffled = weights[:, None] * shuffles if flips else weights[:, shuffles]
        shuffled = shuffled.reshape(-1, shuffles.shape[1])
        start = 0
        for residuals, present in self.tiles:
            if present is None:
                statistic = self.complete
                sums = (shuffled @ residuals).reshape(len(weights), len(shuffles), -1)
            else:
                statistic = STATISTICS[self.design.statistic](Basis(self.design, present))
                own = statistic.weights.astype(np.float32, order="C")
                if flips:
                    sums = shuffles @ (own * residuals)
                else:
                    from socialrl.group.kernels import sums_permuted_among_present

                    sums = sums_permuted_among_present(own, residuals, present, shuffles)
            stop = start + residuals.shape[1]
            out[:, start:stop] = statistic.value(sums, statistic.squares(residuals))
            start = stop
        return out

    def repeats_the_data(self, shuffles: np.ndarray) -> np.ndarray:
        """Shuffles that change nothing, which count against a result whatever the rounding."""
        if self.design.shuffle == "permutations":
            rows = self.design.cells
            return (rows[shuffles] == rows).all(axis=1)
        total = shuffles.sum(axis=1)
        return (np.abs(total) if self.design.tail == "both" else total) == shuffles.shape[1]

    def run(
        self,
        summarise: Callable[[np.ndarray], Summary],
        permutations: int,
        seed: int,
        threads: int = 1,
    ) -> tuple[list[Summary], np.ndarray]:
        """A summary of each block of null statistics, and which shuffles repeat the data.

        Each block has its own random stream and one thread, so the thread count changes nothing.
        """
        starts = range(0, permutations, self.block_size)

        def work(own_starts: range) -> dict[int, tuple[Summary, np.ndarray]]:
            buffer = np.empty((min(self.block_size, permutations), len(self.columns)), np.float32)
            done = {}
            for start in own_starts:
                count = min(self.block_size, permutations - start)
                shuffles = self.draw(random_stream(seed, "group", start), count)
                summary = summarise(self.statistics(shuffles, buffer[:count]))
                done[start] = summary, self.repeats_the_data(shuffles)
            return done

        shares = [starts[thread::threads] for thread in range(min(threads, len(starts)))]
        with _thread_pools().limit(limits=1), ThreadPoolExecutor(len(shares)) as pool:
            blocks = {
                start: block for done in pool.map(work, shares) for start, block in done.items()
            }
        return [blocks[s][0] for s in starts], np.concatenate([blocks[s][1] for s in starts])


@cache
def _thread_pools() -> ThreadpoolController:
    """Looking for the loaded libraries takes longer than a test of a few ROIs."""
    return ThreadpoolController()


def p_from_null(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """The share of shuffles, the data included, that reach each value. Near-ties count."""
    below = np.searchsorted(np.sort(null), observed - 1e-5 * np.abs(observed))
    return (1 + len(null) - below) / (1 + len(null))


def critical_value(null: np.ndarray, alpha: float) -> float:
    """The value to exceed for p <= alpha; NaN if there are too few distinct shuffles for that."""
    rank = int(alpha * (len(null) + 1) + 1e-9)
    value = np.sort(null)[-rank] if rank else np.inf
    return float(value) if np.isfinite(value) else np.nan
