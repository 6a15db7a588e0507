"""The power of a planned study."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat

from socialrl.config.base import Column, Name, Section, as_list

Sizes = Annotated[list[NonNegativeFloat], BeforeValidator(as_list), Field(min_length=1)]
SampleSizes = Annotated[
    list[Annotated[int, Field(ge=4, le=10_000)]], BeforeValidator(as_list), Field(min_length=1)
]


class Trait(Section):
    """A normally distributed covariate."""

    mean: float = 0
    """In the covariate's own units."""
    sd: PositiveFloat = 1
    """In the covariate's own units."""


class Power(Section):
    """What `socialrl power` simulates. The trials and their timing are those of the events."""

    sample_sizes: SampleSizes = [12, 20, 30, 45, 65, 90, 130, 200, 300]
    """Numbers of participants, over all groups and samples."""
    effects: dict[Name, Sizes] = {}
    """Effect sizes by the name of a test, such as `{mean: [0.4, 0.6], svo: 0.3}`: Cohen's d for a
    mean or a difference, and r for a slope. `between` stands for the comparison of
    `behavior_analyses.between`. Default: d of 0.3, 0.5 and 0.8, and r of 0.2, 0.3 and 0.5."""
    units: Literal["standardised", "percent"] = "standardised"
    """`percent` gives the `effects` of ROI tests as `estimate` in rois/tests.tsv does, which is
    the way to compare designs: a longer task raises d."""
    frequencies: dict[Column, dict[str, NonNegativeFloat]] = {}
    """Shares or counts of a column's levels, as in `{comt: {Met/Met: 1, Val/Met: 2, Val/Val: 1}}`.
    Default: as in participants.tsv."""
    traits: dict[Column, Trait] = {}
    """Numeric covariates, such as `{svo: {mean: 20, sd: 15}}`. Default: drawn from the values in
    participants.tsv."""
    target: float = Field(default=0.8, gt=0, lt=1)
    """The power for which the sample size is reported."""
    parameters: Literal["fitted", "known"] = "fitted"
    """`known` builds the designs from the true parameters, which shows what fitting costs."""
    noise_percent: PositiveFloat = 0.5
    """The SD over time of an ROI's series, after confounds and drifts, in percent signal."""
    autocorrelation: float = Field(default=0.3, ge=0, le=0.95)
    """Of that noise, from one scan to the next."""
    between_people_sd: NonNegativeFloat = 0.2
    """How much people's true responses differ, in the units of `effect` in rois/estimates.tsv."""
    players: int = Field(default=100, ge=10, le=100_000)
    """Players whose choices are simulated and fitted. The studies draw their people from them."""
    simulations: int = Field(default=1000, ge=100, le=100_000)
    """Studies simulated for each test, effect size and sample size."""
