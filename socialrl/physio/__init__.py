"""Nuisance regressors from BIDS recordings of the heart and of breathing."""

from socialrl.physio.checks import problems
from socialrl.physio.run import Physiology, regressors, retroicor

__all__ = ["Physiology", "problems", "regressors", "retroicor"]
