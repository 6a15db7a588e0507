"""Model-free measures, exclusion rules, and analyses of behavior over participants."""

from socialrl.behavior.analyses.checks import problems
from socialrl.behavior.analyses.choices import condition_columns
from socialrl.behavior.analyses.exclusions import fit_exclusions, trial_exclusions, without
from socialrl.behavior.analyses.mixed import compare_groups
from socialrl.behavior.analyses.pairwise import follow_ups
from socialrl.behavior.analyses.people import covariate_names, covariates
from socialrl.behavior.analyses.per_person import measures
from socialrl.behavior.analyses.summary import summarise

__all__ = [
    "compare_groups",
    "condition_columns",
    "covariate_names",
    "covariates",
    "fit_exclusions",
    "follow_ups",
    "measures",
    "problems",
    "summarise",
    "trial_exclusions",
    "without",
]
