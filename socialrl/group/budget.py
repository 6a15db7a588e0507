"""How much memory and time to ask a scheduler for."""

import math

from socialrl.config.group import Group, GroupTest
from socialrl.group.shuffling import block_size


def resources(
    test: GroupTest, settings: Group, n_people: int, n_voxels: int, threads: int = 1
) -> dict[str, int]:
    """`mem_mb`, and `runtime` in minutes, for one call of `run` on a mask of `n_voxels`.

    The time allows for a processor several times slower than a recent server's.
    """
    values = n_people * n_voxels
    # The maps, their residuals and who is missing; a block of statistics per thread; the outputs.
    memory = 10 * values + threads * 8 * block_size(n_voxels) * n_voxels + 1500 * n_voxels
    terms = 1 + test.formula.count("+") + 3 * test.formula.count("*")
    sums = 1 if test.formula.strip() == "1" else 4 * (1 + 2 * terms)  # as if all were F tests
    per_shuffle = sums * (1e-10 * values + 5e-9 * n_voxels)
    per_shuffle += 4e-7 * n_voxels * settings.computes_tfce
    seconds = 60 + 1e-6 * values + settings.permutations * per_shuffle / threads
    return {"mem_mb": 500 + math.ceil(memory / 1e6), "runtime": math.ceil(seconds / 60)}
