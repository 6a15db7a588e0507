"""The scans' clock, where their sidecars do not give it."""

from pydantic import Field, PositiveFloat

from socialrl.config.base import Section


class Timing(Section):
    """Overrides what the sidecars and headers of every run say."""

    tr: PositiveFloat | None = None
    """Seconds between scans. Default: `RepetitionTime`, which the header must agree with."""
    start_time: float | None = Field(default=None, ge=0)
    """Seconds from the start of a scan to the time that its slices were corrected to.
    Default: `StartTime` in the preprocessed sidecar, or 0 without slice-timing correction."""
