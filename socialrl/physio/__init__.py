"""Nuisance regressors from BIDS recordings of the heart and of breathing."""

from socialrl.physio.checks import problems
from socialrl.physio.run import Physiology, regressors, retroicor
from socialrl.physio.terms import regressor_names

__all__ = ["Physiology", "problems", "regressor_names", "regressors", "retroicor"]
