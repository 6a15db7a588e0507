"""The names of the results, relative to the results folder. docs/outputs.md describes them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from socialrl.errors import UserError

DESCRIPTION = "dataset_description.json"
RESOLVED_CONFIG = "resolved_config.yaml"
EXCLUSIONS = "exclusions.tsv"
EXCLUSION_COLUMNS = ["participant_id", "scope", "level", "rule", "value", "threshold"]
STUDY_PAGE = "report.html"
METHODS = "methods.md"
FINDINGS = "findings.tsv"
VERDICTS = "verdicts.tsv"
PREPROCESSED = "preprocessed"

FITS = "behavior/fits.tsv"
CHOSEN_MODEL = "behavior/model.json"
MODEL_SELECTION = "behavior/model_selection.tsv"
MEASURES = "behavior/measures.tsv"
BEHAVIOR_COVARIATES = "behavior/covariates.tsv"
BEHAVIOR_EXCLUSIONS = "behavior/exclusions.tsv"
PARAMETER_RECOVERY = "behavior/parameter_recovery.tsv"
RECOVERY_POINTS = "behavior/parameter_recovery_points.tsv"
TRADE_OFFS = "behavior/parameter_trade_offs.tsv"
MODEL_RECOVERY = "behavior/model_recovery.tsv"
REGRESSOR_RECOVERY = "behavior/regressor_recovery.tsv"
TESTED_PARAMETERS = "behavior/tested_parameters.tsv"

MASK = "group/desc-brain_mask.nii.gz"
PARTICIPANTS = "group/participants.tsv"
GENOTYPES = "group/genotypes.tsv"
QUALITY = "group/quality.tsv"
CONTRASTS = "group/contrasts.tsv"
CLUSTERS = "group/clusters.tsv"
VOXEL_TESTS = "group/tests.tsv"
LEFT_OUT = "group/left_out.tsv"

ROI_ESTIMATES = "rois/estimates.tsv"
ROI_TESTS = "rois/tests.tsv"
ROI_ANOVA = "rois/anova.tsv"

ROBUSTNESS = "robustness/choices.tsv"
ROBUST_FINDINGS = "robustness/findings.tsv"
TRAIT_CONFOUNDS = "robustness/trait_confounds.tsv"
CONFOUND_MEASURES = "robustness/measures.tsv"
PREDICTION_ERRORS = "robustness/prediction_errors.tsv"
NEURAL_MODEL_SELECTION = "robustness/model_selection.tsv"

POWER_CURVES = "power/curves.tsv"
SAMPLE_SIZES = "power/sample_sizes.tsv"
POWER_MEASUREMENT = "power/measurement.tsv"
POWER_PAGE = "power/report.html"


def label(name: str) -> str:
    """A name as BIDS allows it in a file name."""
    return re.sub("[^A-Za-z0-9]", "", name.replace(" - ", "Minus"))


def require_distinct_labels(kind: str, names: Iterable[str]) -> None:
    """Also in case, which some file systems ignore."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(label(name).lower(), name)
        if other != name:
            raise UserError(
                f"The {kind} {other!r} and {name!r} would share the file name {label(name)!r}, "
                "which keeps only letters and digits. Rename one."
            )


def behavior_table(name: str) -> str:
    return f"behavior/{name}.tsv"


def roi_weights(roi: str) -> str:
    return f"rois/masks/label-{label(roi)}_probseg.nii.gz"


def time_courses(name: str, table: str) -> str:
    return f"rois/time_courses/{name}_{table}.tsv"


def group_table(test: str, table: str) -> str:
    return f"group/{test}/{table}.tsv"


def group_map(test: str, contrast: str, sample: str, stat: str, native: bool = False) -> str:
    entities = [f"contrast-{label(contrast)}"]
    entities += [f"sample-{label(sample)}"] if sample != "all" else []
    entities += ["scale-native"] if native else []
    return f"group/{test}/{'_'.join(entities)}_stat-{label(stat)}_statmap.nii.gz"


@dataclass(frozen=True)
class Person:
    """One participant's results."""

    id: str
    task: str | None

    @property
    def page(self) -> str:
        return f"{self.id}.html"

    def file(self, ending: str, run: str | None = None) -> str:
        """Such as `file("design.tsv", "ses-a_run-1")`. BIDS puts the session before the task."""
        entities = run.split("_") if run else []
        position = int(bool(entities) and entities[0].startswith("ses-"))
        entities[position:position] = [f"task-{self.task}"] if self.task else []
        return f"{self.id}/{'_'.join([self.id, *entities, ending])}"

    def map(self, contrast: str, stat: str, native: bool = False) -> str:
        scale = "_scale-native" if native else ""
        return self.file(f"contrast-{label(contrast)}{scale}_stat-{stat}_statmap.nii.gz")

    def qc(self, name: str) -> str:
        return f"{self.id}/qc/{name}"

    def stored(self, name: str) -> str:
        """For later steps of the same version only."""
        return f".work/stored/{self.id}/{name}"
