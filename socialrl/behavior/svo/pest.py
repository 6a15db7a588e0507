"""Parameter estimation by sequential testing (Christopoulos & King-Casas 2015, section 2.3)."""

import math
from typing import NamedTuple

import pandas as pd

from socialrl.seeds import random_stream

RADIUS = 100
# In the paper's quadrants, and far enough apart for each repeat to reach any angle within 80.
START_DEGREES = ((-135.0, 135.0), (-80.0, 135.0), (-135.0, 80.0))
STEP_DEGREES = (4.5, 13.5)
STOP_POINTS = 6
LOG_COLUMNS = ["repeat", "trial", "self_1", "other_1", "self_2", "other_2", "choice"]


class Allocation(NamedTuple):
    """Points for oneself and for the other person."""

    own: float
    other: float

    @property
    def degrees(self) -> float:
        return math.degrees(math.atan2(self.other, self.own))


def has_converged(first: Allocation, second: Allocation) -> bool:
    return max(abs(first.own - second.own), abs(first.other - second.other)) < STOP_POINTS


def final_degrees(chosen: Allocation, unchosen: Allocation) -> float:
    """The mean of the last pair, once its unchosen allocation has moved half way in."""
    return (3 * chosen.degrees + unchosen.degrees) / 4


class Pest:
    """One person's three repeats, for an experiment script to drive.

        pest = Pest("sub-01")
        while pair := pest.next_pair():
            pest.record(ask(pair))  # pair[0] or pair[1]
        pest.angle, pest.log()

    Points are rounded to multiples of `rounding`. The paper's 5 pushes allocations off the circle,
    so that one of a close pair is simply worth more, and blurs the angle.
    """

    def __init__(self, participant_id: str, seed: int = 0, rounding: float = 0.1) -> None:
        if not 0 < rounding < STOP_POINTS:
            raise ValueError(f"`rounding` must lie between 0 and {STOP_POINTS} points.")
        self.participant_id, self.rounding = participant_id, rounding
        self.angles: list[float] = []
        self._random = random_stream(seed, "pest", participant_id)
        self._rows: list[tuple] = []
        self._start_repeat()

    def next_pair(self) -> tuple[Allocation, Allocation] | None:
        """The pair to show, in random order and the same until `record`; None when done."""
        if len(self.angles) == len(START_DEGREES):
            return None
        return self._allocation(self._degrees[0]), self._allocation(self._degrees[1])

    def record(self, chosen: Allocation) -> None:
        """Take the allocation that the person chose from the current pair."""
        pair = self.next_pair()
        if pair is None:
            raise ValueError("All three repeats are finished.")
        if chosen not in pair:
            raise ValueError(f"Give one of the allocations on offer, {pair}, not {chosen!r}.")
        index = pair.index(chosen)
        self._rows.append(
            (len(self.angles) + 1, len(self._rows) + 1, *pair[0], *pair[1], index + 1)
        )
        if has_converged(*pair):
            self.angles.append(final_degrees(chosen, pair[1 - index]))
            self._start_repeat()
            return
        # The paper moves the chosen one, which leads away from the person's angle. That angle lies
        # on the chosen side of the middle, so a step that stops there never passes it.
        kept, moved = self._degrees[index], self._degrees[1 - index]
        step = min(self._random.uniform(*STEP_DEGREES), abs(kept - moved) / 2)
        self._offer(kept, moved + math.copysign(step, kept - moved))

    @property
    def angle(self) -> float:
        """The mean of the three repeats, in degrees."""
        if self.next_pair():
            raise ValueError("The procedure is not finished; `angles` has the finished repeats.")
        return sum(self.angles) / len(self.angles)

    def log(self) -> pd.DataFrame:
        """A row per choice so far, as `svo.pest` in the config expects it."""
        table = pd.DataFrame(self._rows, columns=LOG_COLUMNS)
        table.insert(0, "participant_id", self.participant_id)
        return table

    def _start_repeat(self) -> None:
        if len(self.angles) < len(START_DEGREES):
            self._offer(*START_DEGREES[len(self.angles)])

    def _offer(self, *degrees: float) -> None:
        self._degrees = self._random.permutation(degrees).tolist()

    def _allocation(self, degrees: float) -> Allocation:
        exact = (RADIUS * side(math.radians(degrees)) for side in (math.cos, math.sin))
        return Allocation(*(round(round(x / self.rounding) * self.rounding, 6) for x in exact))
