"""The learning models, and how they are fitted."""

from typing import Literal

from socialrl.config.base import Column, Columns
from socialrl.config.trials import TrialSource


class Behavior(TrialSource):
    """Trials and the models that are fitted to them."""

    paradigm: str
    """`advice`, `self_other`, `bandit`, or the path of a Python file that defines one."""
    models: list[str] | None = None
    """Models to fit: built-in names or Python files. Default: all of the paradigm's."""
    use: str = "best"
    """The model whose signals become modulators, or `best` for the group's winner."""
    method: Literal["ml", "map", "two_stage", "em"] = "map"
    """How parameters are estimated."""
    reset: Columns | None = None
    """Beliefs start afresh when one of these columns changes. Default: the paradigm's rule."""
    vary: dict[str, Column] = {}
    """Gives a parameter one value per level of a column, such as `{alpha: agent}`."""
    fit_by: Columns = []
    """Fits each level of these columns separately."""
