"""Each participant's GLM: designs, one pass over the BOLD, and contrasts.

design = make_design(runs, settings)
fitted = fit_participant(bolds, design, mask, settings, rois)
maps = contrasts(fitted.model, contrast_expressions(settings))
table = series_contrasts(fitted.series_model, contrast_expressions(settings))
"""

from socialrl.first_level.bold import BoldFit, fit_participant
from socialrl.first_level.checks import problems
from socialrl.first_level.confounds import Confounds, confound_files, read_confounds, uses_retroicor
from socialrl.first_level.design import Design, RunDesign, make_design
from socialrl.first_level.estimates import Contrast, contrast_summary, contrasts
from socialrl.first_level.events import RunInputs
from socialrl.first_level.masks import default_mask
from socialrl.first_level.model import Model
from socialrl.first_level.motion import motion_exclusions, motion_measures
from socialrl.first_level.names import contrast_expressions, regressor_names
from socialrl.first_level.notebook import fit, from_matrices
from socialrl.first_level.quality import Quality
from socialrl.first_level.series import fit_series, series_contrasts, series_evidence

__all__ = [
    "BoldFit",
    "Confounds",
    "Contrast",
    "Design",
    "Model",
    "Quality",
    "RunDesign",
    "RunInputs",
    "confound_files",
    "contrast_expressions",
    "contrast_summary",
    "contrasts",
    "default_mask",
    "fit",
    "fit_participant",
    "fit_series",
    "from_matrices",
    "make_design",
    "motion_exclusions",
    "motion_measures",
    "problems",
    "read_confounds",
    "regressor_names",
    "series_contrasts",
    "series_evidence",
    "uses_retroicor",
]
