"""Which first-level contrasts a test takes: single ones, or paired differences."""

from collections.abc import Collection, Iterable

from socialrl.config.group import GroupTest
from socialrl.errors import UserError, suggest


def contrasts_of(test: GroupTest, contrast_names: Iterable[str]) -> list[str]:
    """The test's own list, with differences spelled `a - b`, or else every name."""
    if test.contrasts is None:
        return sorted(contrast_names)
    return list(dict.fromkeys(" - ".join(operands(contrast)) for contrast in test.contrasts))


def operands(contrast: str) -> list[str]:
    """The first-level contrasts that are needed: `a - b` gives a and b."""
    return [name.strip() for name in contrast.split("-")]


def require_contrast(contrast: str, contrast_names: Collection[str]) -> None:
    names = operands(contrast)
    if len(names) > 2 or len(set(names)) < len(names):
        raise UserError(f"`{contrast}` must be one contrast, or the difference of two: `a - b`.")
    for name in names:
        if name not in contrast_names:
            raise UserError(f"There is no t contrast {name!r}. {suggest(name, contrast_names)}")
