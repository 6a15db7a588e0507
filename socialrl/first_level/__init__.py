"""Each participant's GLM: designs, one pass over the BOLD, and contrasts."""

from socialrl.first_level.checks import problems
from socialrl.first_level.confounds import Confounds, confound_files, read_confounds, uses_retroicor
from socialrl.first_level.design import Design, RunDesign, make_design
from socialrl.first_level.events import RunInputs
from socialrl.first_level.motion import motion_exclusions, motion_measures
from socialrl.first_level.names import contrast_expressions, regressor_names

__all__ = [
    "Confounds",
    "Design",
    "RunDesign",
    "RunInputs",
    "confound_files",
    "contrast_expressions",
    "make_design",
    "motion_exclusions",
    "motion_measures",
    "problems",
    "read_confounds",
    "regressor_names",
    "uses_retroicor",
]
