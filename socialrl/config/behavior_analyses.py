"""Analyses of behavior over participants, and the sources of SVO."""

from typing import Self

from pydantic import Field, model_validator

from socialrl.config.base import Column, ConfigPath, Section


class Svo(Section):
    """Where social value orientation was measured. Give one source at most."""

    pest: ConfigPath | None = None
    """Logs of the PEST procedure: one table or a glob."""
    slider: ConfigPath | None = None
    """Allocations on the six primary items of the SVO slider: one table or a glob."""
    column: Column | None = None
    """A column of participants.tsv with the angle in degrees. Default: `svo`, if there is one."""
    boundaries: tuple[float, float] | None = None
    """The angles below which a person is competitive and above which cooperative, such as the
    slider's `[-12.04, 22.45]`. Default: the sample's mean less and plus half its SD."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.pest, self.slider, self.column)) > 1:
            raise ValueError("Give only one of `pest`, `slider` and `column`.")
        if self.boundaries and self.boundaries[0] >= self.boundaries[1]:
            raise ValueError("Give the lower of the `boundaries` first.")
        return self


class BehaviorAnalyses(Section):
    """Group comparisons of measures and parameters."""

    by: Column | None = None
    """A column of participants.tsv: models are also compared, and performance and
    advice-taking also analysed, within each of its levels."""
    between: Column | None = None
    """A column of participants.tsv whose groups are compared by mixed models."""
    within: Column | None = None
    """A column of the trials whose conditions are compared by mixed models."""
    performance: Column | None = None
    """The measure that parameters are related to. Default: `accuracy` or `p_correct`, and without
    those the mean of the paradigm's first outcome."""
    curve_simulations: int = Field(default=10, ge=0, le=1000)
    """How often each person's fit replays the task, for the simulated learning curves."""
