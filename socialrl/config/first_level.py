"""Each participant's GLM."""

from typing import Literal

from pydantic import Field, PositiveFloat

from socialrl.config.base import Column, Columns, Name, NumberOrColumn, Section


class Event(Section):
    """One kind of event: a regressor of its own, and one more for each modulator."""

    onset: Column = "onset"
    """The column of onsets, counted from the first stored volume."""
    duration: NumberOrColumn = "duration"
    """A column or a number of seconds. 0 is an impulse of unit area."""
    units: Literal["s", "ms"] = "s"
    """Units of the onset and duration columns."""
    modulators: Columns = []
    """Signals of the model, or columns of the events."""
    where: str | None = None
    """Uses only the rows that meet a condition, such as `trial_type == 'outcome'`."""
    split_by: Column | None = None
    """Gives each level of this column its own regressors."""


class FirstLevel(Section):
    """Each participant's GLM."""

    events: dict[Name, Event] = Field(min_length=1)
    """Events by name."""
    contrasts: dict[Name, str | list[str]] = {}
    """Expressions over regressors; a list is an F test. Default: one per modulator."""
    smoothing_fwhm: float = Field(default=6, ge=0, le=30)
    """In mm. ROI series are never smoothed."""
    hrf: str = "spm + derivative + dispersion"
    """One of nilearn's response functions."""
    high_pass_seconds: PositiveFloat = 128
    """Slower drifts are modelled by cosines."""
    scaling: Literal["percent", "none"] = "percent"
    """Percent of each voxel's run mean, or the data's own units."""
    confounds: list[str] | None = None
    """Default: `motion`, and `retroicor` if the study has recordings."""
