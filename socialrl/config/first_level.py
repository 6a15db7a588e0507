"""Each participant's GLM."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat

from socialrl.config.base import (
    Column,
    Columns,
    ConfigPath,
    Name,
    NumberOrColumn,
    Section,
    as_list,
)

Hrf = Literal[
    "spm",
    "spm + derivative",
    "spm + derivative + dispersion",
    "glover",
    "glover + derivative",
    "glover + derivative + dispersion",
]


class Modulator(Section):
    """A value per trial that scales the response to an event."""

    column: Column
    """A signal of the model, or a column of the events. A bare name means this."""
    where: str | None = None
    """Modulates only the rows that meet a condition. The others keep the unmodulated event."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value


class Event(Section):
    """One kind of event: a regressor of its own, and one more for each modulator."""

    onset: Column = "onset"
    """The column of onsets, counted from the first stored volume."""
    duration: NumberOrColumn = "duration"
    """A column or a number of seconds. 0 is an impulse of unit area."""
    units: Literal["s", "ms"] = "s"
    """Units of the onset, duration and response-time columns. A paradigm's `rt` is always in s."""
    modulators: Annotated[list[Modulator], BeforeValidator(as_list)] = []
    """Signals of the model, or columns of the events. Each makes `<event>_x_<modulator>`."""
    where: str | None = None
    """Uses only the rows that meet a condition, such as `trial_type == 'outcome'`."""
    split_by: Column | None = None
    """Gives each level its own regressors, `<event>_<column>_<level>[_x_<modulator>]`."""
    centre_within: Columns = []
    """Centres modulators within these columns, such as `block`, besides run and level."""
    response_time: Column | None = None
    """Adds `<event>_response_time`: an epoch from each onset, as long as this column says."""


class FirstLevel(Section):
    """Each participant's GLM."""

    events: dict[Name, Event] = Field(min_length=1)
    """Events by name."""
    contrasts: dict[Name, str | list[str]] = {}
    """Expressions over regressors; a list is an F test. Default: one per modulator."""
    missed: str | None = None
    """A condition that marks missed trials, besides those that `behavior` marks."""
    events_outside_run: Literal["error", "drop"] = "error"
    """`drop` is for scans that were stopped before the task ended."""
    smoothing_fwhm: float = Field(default=6, ge=0, le=30)
    """In mm. ROI series are never smoothed."""
    hrf: Hrf = "spm + derivative + dispersion"
    """One of nilearn's response functions."""
    high_pass_seconds: PositiveFloat = 128
    """Slower drifts are modelled by cosines."""
    scaling: Literal["percent", "none"] = "percent"
    """Percent of each voxel's run mean, or the data's own units."""
    mask: ConfigPath | None = None
    """The voxels to analyse. Default: the template's brain in MNI spaces, else the runs' masks."""
    confounds: Columns | None = None
    """Any of `motion`, `motion12`, `motion24`, `acompcor<n>`, `tcompcor<n>`, `motion_outliers`,
    `retroicor`, and columns of the confounds table (`*` is a wildcard).
    Default: `motion`, and `retroicor` if the study has recordings."""
    confound_files: Annotated[list[ConfigPath], BeforeValidator(as_list)] = []
    """More files for each run: SPM's `rp_*.txt`, FSL's `.par`, or ready-made regressors, all of
    which are used. Write BIDS entities in braces, as in `physio/sub-{sub}_run-{run}.txt`."""
    dummy_scans: int = Field(default=0, ge=0)
    """Censors this many scans at the start, besides those that fMRIPrep marks as unsteady."""
    censor_fd_mm: PositiveFloat | None = None
    """Censors scans with a larger framewise displacement."""
    noise_order: int | None = Field(default=None, ge=0, le=6)
    """Order of the autoregressive noise. Default: enough lags to span 2 s, and at most 4."""
    bias_correction: bool = True
    """`false` estimates autocorrelation as nilearn does, which gives too many false positives."""
