"""Independent pieces of work, on one thread or several."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Piece = TypeVar("Piece")


def for_each(work: Callable[[Piece], None], pieces: Iterable[Piece], threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:
        list((pool.map if threads > 1 else map)(work, pieces))
