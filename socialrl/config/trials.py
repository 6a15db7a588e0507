"""Where the trials are, and what their columns mean."""

from typing import Any, Literal

from socialrl.config.base import Column, Columns, ConfigPath, Section


class ColumnSource(Section):
    """One of a paradigm's columns, made from the study's own."""

    column: Columns
    """The study's column. Several are joined into one label."""
    values: dict[str, str | None] | None = None
    """Recoding, theirs to ours, such as `{1: 1, -1: 0}`."""
    units: Literal["s", "ms"] = "s"
    """For times."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return value if isinstance(value, dict | ColumnSource) else {"column": value}


class TrialSource(Section):
    """The part of `behavior` that finds and reads the trials."""

    table: ConfigPath | None = None
    """One file for everyone, or a glob of one file per person. Default: the BIDS events."""
    where: str | None = None
    """Keeps only the rows that meet a condition, such as `phase != 'practice'`."""
    missed: str | None = None
    """Marks the rows without a response. An empty choice is always missed."""
    columns: dict[Column, ColumnSource] = {}
    """The paradigm's columns (ours: yours). Those with our names need no entry."""
