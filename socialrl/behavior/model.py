"""The records that declare a parameter, a model and a paradigm, built in or a user's own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from socialrl.behavior.sessions import Session

# What `choose` and `learn` receive: named numbers, such as `p.alpha` or `trial.outcome`.
Record: TypeAlias = Any
# A number, or a function of the lowest and highest outcome that the participant saw.
Scaled: TypeAlias = float | Callable[[float, float], float]


@dataclass(frozen=True)
class Parameter:
    """A parameter and its prior, a Gaussian in the estimation space.

    That space is the logit between two bounds, the log of the distance from one bound, and the
    parameter itself without bounds. `median` is in the parameter's own units, `sd` in that space.
    """

    median: Scaled
    sd: float = 1.0
    bounds: tuple[float | None, float | None] = (None, None)
    # Held at `median` unless the config frees it.
    fixed: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        """The bounds, infinite where there is none."""
        lower, upper = self.bounds
        return -np.inf if lower is None else lower, np.inf if upper is None else upper


@dataclass(frozen=True)
class Sign:
    """A parameter that is +1 or -1: chosen on some of the trials, then held fixed."""

    chosen_on: Callable[["Session"], np.ndarray]


@dataclass(frozen=True, eq=False)
class Model:
    """A learner and its response rule, as two plain functions that are compiled when needed.

    `choose(p, state, trial, out)` returns the log odds of option 1 against option 0, before the
    choice and outcome are known. `learn(p, state, trial, out)` updates `state` after an outcome.
    Both write their `signals` to `out`. A state that is not finite rejects the parameters.
    """

    name: str
    choose: Callable[[Record, Record, Record, Record], float]
    learn: Callable[[Record, Record, Record, Record], None]
    parameters: Mapping[str, Parameter | Sign]
    # Initial beliefs: a number or a parameter's name, or a list of them for an array.
    state: Mapping[str, float | str | Sequence[float | str]] = field(default_factory=dict)
    signals: Sequence[str] = ()
    # Prediction error -> (outcome, expectation), each a signal or a column of the trials.
    prediction_errors: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    # Parameters on which no belief depends. `trajectories` can do without them.
    response_parameters: Sequence[str] = ()
    # Values of `p` that define the model, so that no setting changes them.
    constants: Mapping[str, float] = field(default_factory=dict)
    # Parameter -> the column whose every level gets its own value.
    vary: Mapping[str, str] = field(default_factory=dict)
    # Partition -> this model's family in it.
    families: Mapping[str, str] = field(default_factory=dict)

    @property
    def estimated(self) -> list[str]:
        """The parameters that a fit estimates."""
        return [n for n, p in self.parameters.items() if isinstance(p, Sign) or not p.fixed]


def learn_nothing(p: Record, state: Record, trial: Record, out: Record) -> None:
    """The learner of a model that does not learn."""


@dataclass(frozen=True)
class Values:
    """What a numeric column may hold."""

    description: str
    allows: Callable[[np.ndarray], np.ndarray]


NUMBER = Values("a number", np.isfinite)
BINARY = Values("0 or 1", lambda values: (values == 0) | (values == 1))
PROBABILITY = Values("a probability above 0 and below 1", lambda v: (v > 0) & (v < 1))


@dataclass(frozen=True, eq=False)
class Paradigm:
    """A task in which each trial is a choice between two options."""

    name: str
    # The choice column.
    response: str
    # Numeric columns that are known before the choice, and those that are shown after it.
    inputs: Mapping[str, Values]
    outcomes: Mapping[str, Values]
    models: Sequence[Model]
    # Whether the response is 0 or 1. Otherwise it is any two labels, numbered in sorted order.
    binary_response: bool = False
    # If not, every option has the same outcome, and a missed trial's outcome is learned from.
    outcome_follows_choice: bool = True
    # Outcomes that a study may leave out -> how they follow from the others.
    derived: Mapping[str, Callable[[Mapping[str, np.ndarray]], np.ndarray]] = field(
        default_factory=dict
    )
    # Columns whose change resets beliefs, unless the config says otherwise.
    reset: Sequence[str] = ()
    # Optional columns that only the analyses read.
    extras: Mapping[str, Values] = field(default_factory=dict)
    # Trial-wise labels that are offered beside the signals.
    labels: Mapping[str, Callable[["Session"], np.ndarray]] = field(default_factory=dict)
    # Further checks of the trials for the models in use.
    check: Callable[[pd.DataFrame, Sequence[Model]], list[str]] = lambda trials, models: []

    @property
    def columns(self) -> tuple[str, ...]:
        outcomes = (name for name in self.outcomes if name not in self.derived)
        return (*self.reset, *self.inputs, self.response, *outcomes)

    @property
    def optional_columns(self) -> tuple[str, ...]:
        names = ("context", "block", "condition", "rt", *self.derived, *self.extras)
        return tuple(name for name in names if name not in self.columns)
