"""Work shared among threads, with results that do not depend on their number."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Done = TypeVar("Done")


def in_threads(work: Callable[[Item], Done], items: Iterable[Item], threads: int) -> list[Done]:
    """Results in order. BLAS stays on one thread, because its rounding depends on how many."""
    with _libraries().limit(limits=1):
        if threads == 1:
            return list(map(work, items))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, items))


@cache
def _libraries() -> ThreadpoolController:
    """Looking for the loaded libraries takes longer than a test of a few ROIs."""
    return ThreadpoolController()
