"""The scans' clock, where their sidecars do not give it."""

from pydantic import Field

from socialrl.config.base import Section

MAX_TR_SECONDS = 60


class Timing(Section):
    """Overrides what the sidecars and headers of every run say."""

    tr: float | None = Field(default=None, gt=0, le=MAX_TR_SECONDS)
    """Seconds between scans. Default: `RepetitionTime`, which the header must agree with."""
    start_time: float | None = Field(default=None, ge=0)
    """Seconds from the zero of the onsets to the moment that the first scan stands for. Default:
    `StartTime` in the preprocessed sidecar; for uncorrected slices, the middle of their times."""
