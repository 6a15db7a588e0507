"""Regions of interest: their definitions, group tests on their estimates, and time courses."""

from socialrl.rois.presets import PRESETS
from socialrl.rois.regions import problems, weights

__all__ = ["PRESETS", "problems", "weights"]
