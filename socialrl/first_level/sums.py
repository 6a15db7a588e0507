"""The GLM's sums over time for every voxel of one run, added up in chunks of scans."""

import numpy as np

from socialrl.first_level.basis import Residuals, RunBasis, complement, lag_sums, norms
from socialrl.first_level.threads import for_each

CHUNK_SCANS = 48
BLOCK_VOXELS = 1024  # a block's scans and sums fit in the processor's cache


class VoxelSums:
    """Write each scan into `next_row()`, then call `finish`."""

    def __init__(self, basis: RunBasis, n_voxels: int, threads: int) -> None:
        self.basis, self.n_voxels, self.threads = basis, n_voxels, threads
        # The first rows hold the end of the chunk before, for the lagged products.
        self.chunk = np.zeros((basis.order + CHUNK_SCANS, n_voxels), np.float32)
        self.summed = self.waiting = 0
        self.blocks = [slice(i, i + BLOCK_VOXELS) for i in range(0, n_voxels, BLOCK_VOXELS)]
        # Residuals are small differences of these sums, which float32 would lose under drift.
        self.products = np.zeros((n_voxels, basis.weights.shape[1]))
        self.lag_sums = np.zeros((n_voxels, basis.order + 1))

    def next_row(self) -> np.ndarray:
        if self.waiting == CHUNK_SCANS:
            self._add_chunk()
        self.waiting += 1
        return self.chunk[self.basis.order + self.waiting - 1]

    def _add_chunk(self) -> None:
        order, count = self.basis.order, self.waiting
        weights = self.basis.weights[self.summed : self.summed + count]

        def add(block: slice) -> None:
            scans = self.chunk[: order + count, block].astype(float)
            self.products[block] += scans[order:].T @ weights
            self.lag_sums[block] += lag_sums(scans, order)

        for_each(add, self.blocks, self.threads)
        self.chunk[:order] = self.chunk[count : count + order]
        self.summed, self.waiting = self.summed + count, 0

    def finish(self) -> tuple[Residuals, np.ndarray, np.ndarray]:
        """The residuals, each voxel's mean over the uncensored scans, and a share.

        The share is that of the otherwise unexplained variance which the physiological columns
        explain. It is adjusted for their number, so it is about 0 where they explain nothing.
        """
        self._add_chunk()
        del self.chunk
        basis, run = self.basis, self.basis.run
        others = run.matrix.drop(columns=list(run.physiological)).to_numpy(float)
        physiological = complement(basis.q.T @ (others / norms(others)))
        to_mean = basis.q.sum(axis=0) / (~run.censored).sum()
        mean, explained = np.empty((2, self.n_voxels))
        kept = Residuals(
            np.empty((self.n_voxels, basis.rank - basis.n_nuisance), np.float32),
            np.empty((self.n_voxels, basis.probes.shape[1]), np.float32),
            self.lag_sums,
        )

        def reduce(block: slice) -> None:
            part = basis.residuals(self.products[block], self.lag_sums[block])
            for name, values in vars(part).items():
                getattr(kept, name)[block] = values
            fitted = self.products[block, : basis.rank]
            mean[block] = fitted @ to_mean
            explained[block] = np.square(fitted @ physiological).sum(axis=1)

        for_each(reduce, self.blocks, self.threads)
        squares = kept.lag_sums[:, 0]
        without = (squares + explained) / (basis.df + physiological.shape[1])
        return kept, mean, 1 - squares / basis.df / without
