"""What a participant's page is told, besides the stored results. Planning imports this."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from socialrl.results import Person


@dataclass(frozen=True)
class Learning:
    """What the page must know of the learning models, which it does not load."""

    response: str
    fit_by: list[str]
    signals: dict[str, list[str]]
    """The signals to draw, by model."""


@dataclass(frozen=True)
class DroppedRun:
    """A run that a rule has left out, or may yet once it is preprocessed."""

    label: str
    confounds: list[Path]
    n_scans: int


@dataclass(frozen=True)
class Registered:
    """What preprocessing writes for a person, by its names among the results."""

    t1w: str
    tissues: str
    template: str
    quality: str
    mean_scans: dict[str, str]
    """By run."""


@dataclass(frozen=True)
class Subject:
    person: Person
    exclusions: pd.DataFrame
    """Those known when the jobs were planned."""
    trials: pd.DataFrame
    dropped_runs: list[DroppedRun] = field(default_factory=list)
    registered: Registered | None = None
