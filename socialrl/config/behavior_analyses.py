"""Analyses of behavior over participants, and the sources of SVO."""

from socialrl.config.base import Column, ConfigPath, Section


class Svo(Section):
    """Where social value orientation was measured."""

    pest: ConfigPath | None = None
    """Logs of the PEST procedure: one table or a glob."""
    slider: ConfigPath | None = None
    """Allocations on the six primary items of the SVO slider: one table or a glob."""


class BehaviorAnalyses(Section):
    """Group comparisons of measures and parameters."""

    by: Column | None = None
    """A column of participants.tsv: models are also compared within each of its levels."""
    between: Column | None = None
    """A column of participants.tsv whose groups are compared by mixed models."""
    within: Column | None = None
    """A column of the trials whose conditions are compared by mixed models."""
