"""Tests over participants: designs, permutations, random fields and cluster tables."""

from socialrl.group.checks import problems
from socialrl.group.contrasts import contrasts_of, operands
from socialrl.group.covariates import genotype_table
from socialrl.group.running import Outcome, run, test
from socialrl.group.voxelwise import Result

__all__ = [
    "Outcome",
    "Result",
    "contrasts_of",
    "genotype_table",
    "operands",
    "problems",
    "run",
    "test",
]
