"""Tests over participants."""

from typing import Literal

from pydantic import Field

from socialrl.config.base import Column, Name, Section


class GroupTest(Section):
    """One term of one linear model, tested in every voxel and ROI."""

    formula: str = "1"
    """Over participants.tsv, behavioral measures and fitted parameters."""
    term: str = "Intercept"
    """The term that is tested."""
    by: Column | None = None
    """Tests each level of this column by itself, and their conjunction."""
    contrasts: list[str] | None = None
    """First-level contrasts, or differences such as `a - b`. Default: every t contrast."""
    where: str | None = None
    """Uses only the people who meet a condition."""
    tail: Literal["both", "positive", "negative"] = "both"
    """The direction of the test."""
    within: list[str] = []
    """ROIs whose union is the search volume of a small-volume correction."""
    variances: Literal["unequal", "equal"] = "unequal"
    """`equal` gives the classical t and F, with Freedman-Lane permutation."""


class Group(Section):
    """Tests over participants, for voxels and ROIs alike."""

    permutations: int = Field(default=5000, ge=100, le=1_000_000)
    """Sign flips or permutations per test."""
    tests: dict[Name, GroupTest] = {"mean": GroupTest()}
    """Tests by name. Default: the mean."""
