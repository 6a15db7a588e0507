"""Participants' IDs: always text, in BIDS form, and safe to use in a file name."""

import re
from collections.abc import Iterable

from socialrl.dataset.findings import listing
from socialrl.errors import UserError, suggest

ID = re.compile(r"(?:sub-)?+([a-z0-9][a-z0-9_+-]{0,63})", re.IGNORECASE | re.ASCII)
MAX_EXPLAINED = 20  # finding near matches takes time in proportion to the study


def participant_id(text: object, place: object) -> str:
    """`01` and `sub-01` both give `sub-01`. `place` says where the text stands."""
    if not isinstance(text, str):
        raise UserError(f"{place}: the participant's ID is missing. Fill it in.")
    if not (match := ID.fullmatch(text.strip())):
        raise UserError(
            f"{place}: {text[:80]!r} cannot be a participant's ID. Use up to 64 letters, digits, "
            "hyphens and underscores."
        )
    return f"sub-{match[1]}"


class Roster:
    """Known people. An ID matches in any letter case, but `7` never matches `007`."""

    def __init__(self, ids: Iterable[str], source: object) -> None:
        self.source = source
        self._by_key: dict[str, str] = {}
        for one in ids:
            if (other := self._by_key.setdefault(one.lower(), one)) != one:
                raise UserError(
                    f"{source}: {other} and {one} differ only in letter case, so an ID would match "
                    "both. Rename one."
                )

    def spell(self, one: str) -> str:
        """The ID as the roster writes it; a stranger's is left as it is."""
        return self._by_key.get(one.lower(), one)

    def strangers(self, places: dict[str, object], remedy: str) -> list[str]:
        """A problem for each ID that matches nobody. `places` says where each was found."""
        unknown = [one for one in places if one.lower() not in self._by_key]
        problems = [
            f"{places[one]}: {one} matches nobody in {self.source}. {self._near(one)} {remedy}"
            for one in unknown[:MAX_EXPLAINED]
        ]
        if rest := unknown[MAX_EXPLAINED:]:
            problems.append(f"These match nobody in {self.source} either: {listing(rest)}.")
        return problems

    def _near(self, one: str) -> str:
        known = self._by_key.values()
        if padded := [other for other in known if _unpadded(other) == _unpadded(one)]:
            return f"Did you mean {' or '.join(map(repr, padded))}? Leading zeros count."
        return suggest(one, known)


def _unpadded(one: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", one.lower())
