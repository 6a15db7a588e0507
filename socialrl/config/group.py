"""Tests over participants."""

import re
from typing import Any, Literal

from pydantic import Field

from socialrl.config.base import Column, Name, Section, Texts

Coding = Literal["factor", "additive", "recessive", "dominant"]
Correction = Literal["peak", "cluster_size", "cluster_mass", "tfce"]
Tail = Literal["both", "positive", "negative"]


class GroupTest(Section):
    """One term of one linear model, tested in every voxel and ROI."""

    formula: str = Field(default="1", max_length=300)
    """Over participants.tsv, behavioral measures and fitted parameters, such as `svo + age` or
    `comt * C(sample)`. `C(x)` makes a numeric column a factor; `log(x)` takes its logarithm."""
    term: str = Field(default="Intercept", max_length=300)
    """What is tested: `Intercept`, a term such as `svo` or `svo:comt`, or a difference such as
    `comt[Met/Met] - comt[Val/Val]`. May be left out if the formula has a single term."""
    by: Column | None = None
    """Tests each level of this column by itself, and their conjunction."""
    contrasts: Texts | None = None
    """First-level contrasts, or differences such as `a - b`. Default: every t contrast."""
    where: str | None = None
    """Uses only the people who meet a condition."""
    tail: Tail = "both"
    """The direction of the test."""
    within: Texts = []
    """ROIs whose union is the search volume of a small-volume correction."""
    coding: Coding | dict[Column, Coding] = "factor"
    """How genotypes enter: as three levels, as the number of counted alleles (`additive`), as two
    copies against fewer (`recessive`: Met/Met against Val carriers), or as any copy against none
    (`dominant`). One word for every genotype in the formula, or one per column."""
    alleles: dict[Column, str] = {}
    """The allele that `coding` counts, by column. Default: Met, or else the rarer allele."""
    variances: Literal["unequal", "equal"] = "unequal"
    """`equal` gives the classical t and F, with Freedman-Lane permutation."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Nobody who writes `formula: svo` means to test the intercept."""
        if not isinstance(value, dict) or "term" in value:
            return value
        formula = re.sub(r"^\s*~?\s*(1\s*(\+|$))?", "", str(value.get("formula", "1"))).strip()
        if re.search(r"[+*:]", formula):
            raise ValueError(f"Add `term`: which term of `{formula}` is tested?")
        return value | {"term": formula or "Intercept"}

    @property
    def is_trait_test(self) -> bool:
        """Whether people are compared with each other, rather than their mean with zero."""
        return self.term.strip().lower() not in ("intercept", "1")


class Group(Section):
    """Tests over participants, for voxels and ROIs alike."""

    permutations: int = Field(default=5000, ge=100, le=1_000_000)
    """Sign flips or permutations per test."""
    correction: Correction = "peak"
    """The permutation test whose family-wise p is `p_fwe`, which decides what is a finding."""
    alpha: float = Field(default=0.05, gt=0, lt=0.5)
    """The family-wise error rate of findings, thresholded maps and conjunctions."""
    cluster_p: float = Field(default=0.001, ge=1e-8, le=0.1)
    """The voxel p that forms clusters. A two-sided test puts half of it in each tail."""
    tfce: bool = False
    """Also computes threshold-free cluster enhancement, which takes much longer than the rest."""
    min_coverage: float = Field(default=0.8, ge=0.5, le=1)
    """The share of people who must have a voxel for it to be tested, on those who have it.
    Below 1, one person may always lack it."""
    tests: dict[Name, GroupTest] = {"mean": GroupTest()}
    """Tests by name. Default: the mean."""

    @property
    def computes_tfce(self) -> bool:
        return self.tfce or self.correction == "tfce"
