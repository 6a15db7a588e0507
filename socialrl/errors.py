"""The one error that users see as a message, without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Problems in the user's files or settings. Each names its place and its remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid names, or else lists some."""
    names = [str(candidate) for candidate in valid]
    if near := difflib.get_close_matches(str(name), names, n=3):
        return f"Did you mean {' or '.join(map(repr, near))}?"
    more = ", ..." if len(names) > 20 else ""
    return f"Choose from: {', '.join(names[:20]) or '(none)'}{more}."
