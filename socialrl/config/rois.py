"""Regions of interest."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from socialrl.config.base import Column, ConfigPath, Name, Section, as_list


class Roi(Section):
    """A region: a preset, a mask, labels of an atlas, or a sphere."""

    preset: str | None = None
    """A built-in region, such as `striatum` or `septum_left`. A bare name means this."""
    mask: ConfigPath | None = None
    """A binary image, or one of probabilities from 0 to 1, in the space of the BOLD."""
    threshold: float | None = None
    """Makes `mask` binary: voxels above this value are inside."""
    atlas: ConfigPath | None = None
    """An image of whole-number labels in the space of the BOLD."""
    labels: Annotated[list[int], BeforeValidator(as_list)] = []
    """The labels of `atlas` that make the region."""
    sphere: tuple[float, float, float] | None = None
    """A centre in mm."""
    radius: float = Field(default=8, gt=0, le=100)
    """The sphere's radius in mm."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"preset": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.preset, self.mask, self.atlas, self.sphere)) != 1:
            raise ValueError("Give exactly one of `preset`, `mask`, `atlas` and `sphere`.")
        if bool(self.atlas) != bool(self.labels):
            raise ValueError("`atlas` and `labels` go together. Give both or neither.")
        if self.threshold is not None and not self.mask:
            raise ValueError("`threshold` applies to a `mask` only. Remove it.")
        if self.radius != Roi.model_fields["radius"].default and not self.sphere:
            raise ValueError("`radius` applies to a `sphere` only. Remove it.")
        return self


class Anova(Section):
    """A repeated-measures ANOVA of region by contrast."""

    rois: list[str] = Field(min_length=2)
    """Two or more ROIs."""
    contrasts: list[str] = Field(min_length=2)
    """Two or more first-level contrasts."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if any(len(set(names)) < len(names) for names in (self.rois, self.contrasts)):
            raise ValueError("Name each ROI and each contrast once.")
        if any("-" in name for name in self.contrasts):
            raise ValueError("An ANOVA takes first-level contrasts, not differences of them.")
        return self


class TimeCourse(Section):
    """Responses to one event, split by the sign of a signal, with overlaps deconvolved."""

    event: str
    """An event of `first_level.events`."""
    signal: Column
    """The signal or events column whose sign splits the event."""
    rois: Annotated[list[str], BeforeValidator(as_list)] | None = None
    """Default: every ROI."""
    window: tuple[float, float] = (-2, 20)
    """The first and last time, in seconds from the event's onset."""
    step: float = Field(default=2, ge=0.25)
    """Seconds between estimates. The response is taken as linear between them."""
    align_by: Column | None = None
    """A participants column of +1 and -1, such as `gamma`, that multiplies the difference."""
    trait: Column | None = None
    """A numeric participants column, such as `svo`, that the difference is correlated with."""
    classes: Column | None = None
    """A participants column, such as `svo_class`, whose levels are also averaged apart."""
    at: float = 4
    """The time in seconds of the correlation that is tested by itself."""

    @model_validator(mode="after")
    def _times_agree(self) -> Self:
        first, last = self.window
        steps = (last - first) / self.step
        if not 1 <= steps <= 200 or abs(steps - round(steps)) > 1e-6:
            raise ValueError("`window` must span a whole number of `step`s, from 1 to 200.")
        if not first <= self.at <= last:
            raise ValueError("`at` must lie inside `window`.")
        return self


class RoiAnalyses(Section):
    """Time courses and the region-by-contrast ANOVA."""

    anova: dict[Name, Anova] = {}
    """Region-by-contrast ANOVAs by name."""
    time_courses: dict[Name, TimeCourse] = {}
    """Peri-stimulus time courses by name."""


Rois = dict[Name, Roi]
DEFAULT_ROIS = {name: Roi(preset=name) for name in ("striatum", "mpfc", "midbrain", "septum")}
