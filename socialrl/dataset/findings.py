"""Gathers what is wrong with a study, so that the user sees all of it at once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from socialrl.errors import UserError


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """A `UserError` ends the block and is kept for later."""
        try:
            yield
        except UserError as error:
            self.problems += error.problems

    def raise_problems(self) -> None:
        if self.problems:
            raise UserError(*dict.fromkeys(self.problems))


def listing(items: Iterable[object], limit: int = 10) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
