"""What the simulator must know about a study, and the pieces that the studies share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

FIRST_ONSET_SECONDS = 6.0


@dataclass(frozen=True)
class Size:
    participants: int
    trials: int
    """Per participant, or per block or condition where the task has them."""
    voxel_mm: float = 4


@dataclass(frozen=True)
class Effect:
    """A response at the outcome, in percent signal per SD of a signal, times seconds."""

    region: str
    signal: str
    size: float


@dataclass(frozen=True)
class Design:
    task: str
    demo: Size
    full: Size
    people: Callable[[int, np.random.Generator], pd.DataFrame]
    """A row of traits for each of so many people."""
    play: Callable[[pd.Series, int, np.random.Generator], pd.DataFrame]
    """A person's trials, with responses, times and the true signals."""
    columns: dict[str, str]
    """The columns that are saved, and their names in the files. The true signals are not."""
    effects: Callable[[pd.Series], list[Effect]] | None = None
    """None for a study without scans."""
    hidden_traits: tuple[str, ...] = ()
    """Left out of participants.tsv."""
    write_extras: Callable[[Path, pd.Series, np.random.Generator], None] | None = None


def shuffled(values: list, count: int, rng: np.random.Generator) -> np.ndarray:
    """`values` repeated to `count` in random order, so that their shares are as given."""
    return rng.permutation(np.resize(values, count))


def rarely(times: int, in_every: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """True exactly so many `times` in each stretch of `in_every` trials."""
    stretches = np.tile(np.arange(in_every) < times, (count // in_every + 1, 1))
    return rng.permuted(stretches, axis=1).ravel()[:count]


def jitter(count: int, rng: np.random.Generator) -> np.ndarray:
    """Exponential with a mean of 1 s, cut at 6 s (Christopoulos & King-Casas 2015)."""
    return np.minimum(rng.exponential(1, count), 6)


def with_timing(trials: pd.DataFrame, to_outcome: np.ndarray, to_next: np.ndarray) -> pd.DataFrame:
    """Add `onset` and `outcome_onset`, which count from the start of each run."""
    length = pd.Series(to_outcome + to_next, trials.index)
    onset = FIRST_ONSET_SECONDS + length.groupby(trials["run"]).cumsum() - length
    return trials.assign(onset=onset.round(3), outcome_onset=(onset + to_outcome).round(3))
