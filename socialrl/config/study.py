"""The top level of the config."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from socialrl.config.base import ConfigPath, Section
from socialrl.config.behavior import Behavior
from socialrl.config.behavior_analyses import BehaviorAnalyses, Svo
from socialrl.config.exclude import Exclude
from socialrl.config.first_level import FirstLevel
from socialrl.config.group import Group
from socialrl.config.physio import Physio
from socialrl.config.power import Power
from socialrl.config.preprocess import Preprocess
from socialrl.config.recovery import Recovery
from socialrl.config.report import Report
from socialrl.config.robustness import Robustness
from socialrl.config.rois import DEFAULT_ROIS, RoiAnalyses, Rois
from socialrl.config.timing import Timing


class Config(Section):
    """A study: where its data are, and how to analyse them."""

    bids: ConfigPath | None = None
    """The BIDS dataset: events, physiology and participants.tsv."""
    derivatives: ConfigPath | None = None
    """fMRIPrep's output: preprocessed BOLD and confounds."""
    preprocess: Preprocess | None = None
    """`ants`, in place of `derivatives`, to start from raw scans."""
    participants: ConfigPath | None = None
    """A table of covariates with a row per person. Default: participants.tsv in `bids`."""
    task: str | None = None
    """The BIDS task label. May be left out if the dataset has one task."""
    space: str = "MNI152NLin2009cAsym"
    """The space of the preprocessed BOLD."""
    filters: dict[str, str] = {}
    """BIDS entities that choose among files, such as `{res: 2, acq: mb}`."""
    timing: Timing = Timing()
    """The scans' clock, where their sidecars do not give it."""
    results: ConfigPath = Field(default=Path("results"), validate_default=True)
    """The folder that receives every output."""
    seed: int = Field(default=0, ge=0)
    """Seeds all starts, permutations and simulations."""
    exclude: Exclude = Exclude()
    """Who and what is left out. Nothing is, unless a rule here says so."""
    behavior: Behavior | None = None
    """Trials and learning models. Leave out when the modulators are columns of the events."""
    behavior_analyses: BehaviorAnalyses = BehaviorAnalyses()
    """Group comparisons of measures and parameters."""
    svo: Svo | None = None
    """Where social value orientation was measured, if it is not a column of participants.tsv."""
    first_level: FirstLevel | None = None
    """Each participant's GLM. Leave out for a study without scans."""
    physio: Physio = Physio()
    """RETROICOR from cardiac and breathing recordings."""
    group: Group = Group()
    """Tests over participants, for voxels and ROIs alike."""
    rois: Rois = DEFAULT_ROIS
    """Regions by name. Default: striatum, mpfc, midbrain and septum."""
    roi_analyses: RoiAnalyses = RoiAnalyses()
    """Time courses and the region-by-contrast ANOVA."""
    recovery: Recovery = Recovery()
    """Parameter, model and regressor recovery on the study's own trials."""
    robustness: Robustness = Robustness()
    """The ROI findings under other defensible choices."""
    power: Power | None = None
    """Settings for `socialrl power`. With this section, `socialrl run` computes the power too."""
    report: Report = Report()
    """The limits behind each participant's verdict."""

    @model_validator(mode="after")
    def _has_data(self) -> Self:
        if not (self.behavior or self.first_level):
            raise ValueError("Nothing to analyse. Add a `behavior` or a `first_level` section.")
        if not self.bids and (self.first_level or (self.behavior and not self.behavior.table)):
            raise ValueError("`bids` is required: the folder of the BIDS dataset.")
        if self.first_level and bool(self.derivatives) == bool(self.preprocess):
            raise ValueError(
                "Give either `derivatives` (fMRIPrep's output) or `preprocess: ants` (raw scans)."
            )
        return self
