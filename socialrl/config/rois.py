"""Regions of interest."""

from typing import Any

from socialrl.config.base import ConfigPath, Name, Section


class Roi(Section):
    """A region: a preset, a mask, labels of an atlas, or a sphere."""

    preset: str | None = None
    """A built-in region. A bare name means this."""
    mask: ConfigPath | None = None
    """A binary or probabilistic image."""
    sphere: tuple[float, float, float] | None = None
    """A centre in mm."""
    radius: float = 8
    """The sphere's radius in mm."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"preset": value} if isinstance(value, str) else value


class RoiAnalyses(Section):
    """Time courses and the region-by-contrast ANOVA."""


Rois = dict[Name, Roi]
DEFAULT_ROIS = {name: Roi(preset=name) for name in ("striatum", "mpfc", "midbrain", "septum")}
