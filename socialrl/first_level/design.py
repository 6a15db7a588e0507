"""The design matrices of all of a participant's runs."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from socialrl.config.first_level import FirstLevel
from socialrl.errors import UserError
from socialrl.first_level.events import Occurrences, RunInputs, occurrences
from socialrl.first_level.hrf import convolve
from socialrl.first_level.names import Term, basis_suffixes, event_term, extra_term, name_pattern

ROUNDING = 1e-9  # relative variation below which a modulator is constant
LARGEST_MODULATOR = 1e100  # beyond it, sums of squares can overflow


@dataclass(frozen=True)
class RunDesign:
    """One run's columns. Each table has a row per scan."""

    label: str
    tr: float
    times: np.ndarray
    task: pd.DataFrame
    """The same columns in every run; each has one slope for all runs."""
    nuisance: pd.DataFrame
    """Confounds, censored scans, drifts and the constant; their slopes are the run's own."""
    censored: np.ndarray
    fd_mm: np.ndarray
    physiological: tuple[str, ...] = ()

    @property
    def matrix(self) -> pd.DataFrame:
        return pd.concat([self.task, self.nuisance], axis=1)


@dataclass(frozen=True)
class Design:
    """A participant's runs, and what their task columns stand for."""

    runs: list[RunDesign]
    terms: list[Term]
    valid_names: str = ""
    """A regular expression for the names that exist in the study, if not in this person."""


def make_design(
    runs: Sequence[RunInputs], settings: FirstLevel, signals: Collection[str] = ()
) -> Design:
    """Build the designs together, because modulators are scaled over all runs.

    `signals` names the columns of the events that a learning model made.
    """
    terms, task = task_columns(runs, settings, signals)
    names = [term.name for term in terms]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"Two regressors would be called {repeated[0]!r}. Rename an event.")
    blocks = np.split(task, np.cumsum([run.n_scans for run in runs])[:-1])
    designs = [
        _with_nuisance(run, pd.DataFrame(block, columns=names), settings)
        for run, block in zip(runs, blocks, strict=True)
    ]
    return Design(designs, terms, name_pattern(settings))


def task_columns(
    runs: Sequence[RunInputs], settings: FirstLevel, signals: Collection[str]
) -> tuple[list[Term], np.ndarray]:
    """The task columns of all runs, one run below the other."""
    terms, parts = [], []
    for name in settings.events:
        seen = [occurrences(run, name, settings, signals) for run in runs]
        for regressors, durations, heights in _regressors(name, settings, seen):
            terms += regressors
            responses = [
                convolve(run.times, one.onsets, duration, height, settings.hrf)
                for run, one, duration, height in zip(runs, seen, durations, heights, strict=True)
            ]
            parts.append(np.concatenate(responses))
    columns = _orthogonal_derivatives(np.concatenate(parts, axis=1))
    terms = [
        replace(term, name=term.name + suffix, unsplit=term.unsplit + suffix)
        for term in terms
        for suffix in basis_suffixes(settings.hrf)
    ]
    return terms, columns.reshape(len(columns), len(terms))


def _regressors(
    name: str, settings: FirstLevel, seen: list[Occurrences]
) -> list[tuple[list[Term], list[np.ndarray], list[np.ndarray]]]:
    """Regressors that share their timing: terms, and each run's durations and heights."""
    event = settings.events[name]
    missed = np.concatenate([one.missed for one in seen])
    levels = np.concatenate([one.levels for one in seen])
    scaled = {
        modulator.column: _standardise(seen, modulator.column) for modulator in event.modulators
    }
    heights: list[tuple[Term, np.ndarray]] = []
    for level in sorted(set(levels[~missed])) if event.split_by and not missed.all() else [None]:
        member = (levels == level) & ~missed
        heights.append((event_term(name, event, level), member))
        for column, (values, sd) in scaled.items():
            term = replace(event_term(name, event, level, column), sd=sd)
            heights.append((term, values * member))
    if missed.any():
        heights.append((extra_term(name, "missed"), missed))

    def by_run(values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum([len(one.onsets) for one in seen])[:-1])

    # A missed trial has no response time to give it a length, so it lasts as long as most do.
    durations = np.concatenate([one.durations for one in seen])
    typical = np.median(durations[~missed]) if not missed.all() else 0.0
    durations = np.where(np.isnan(durations), typical, durations)
    matrix = np.column_stack([height for _, height in heights]).astype(float)
    groups = [([term for term, _ in heights], by_run(durations), by_run(matrix))]
    if event.response_time:
        known = [one.response_times for one in seen if one.response_times is not None]
        lengths = np.nan_to_num(np.concatenate([np.zeros(0), *known]))
        answered = (~missed & (lengths > 0))[:, None].astype(float)
        groups.append(([extra_term(name, "response_time")], by_run(lengths), by_run(answered)))
    return groups


def _standardise(seen: list[Occurrences], column: str) -> tuple[np.ndarray, float]:
    """Centre a modulator within each run and cell, and divide it by its pooled SD."""
    parts, df = [], 0
    for one in seen:
        values = one.modulators[column]
        if (np.abs(values) > LARGEST_MODULATOR).any():
            raise UserError(
                f"The modulator {column!r} reaches {np.nanmax(np.abs(values)):.1g}, so its model "
                "has diverged. Narrow the model's priors or bounds, or correct the column."
            )
        centred = np.zeros(len(values))
        for cell in np.unique(one.cells):
            member = (one.cells == cell) & ~np.isnan(values)
            if member.any() and np.ptp(values[member]) > ROUNDING * np.abs(values[member]).max():
                centred[member] = values[member] - values[member].mean()
                df += member.sum() - 1
        parts.append(centred)
    centred = np.concatenate(parts)
    sd = float(np.sqrt(centred @ centred / df)) if df else 1.0
    return centred / sd, sd


def _orthogonal_derivatives(columns: np.ndarray) -> np.ndarray:
    """Leave to each regressor's canonical response what it shares with its own derivatives."""
    for later in range(1, columns.shape[2]):
        for earlier in range(later):
            basis, derivative = columns[..., earlier], columns[..., later]
            squares = np.maximum((basis**2).sum(axis=0), np.finfo(float).tiny)
            derivative -= basis * ((basis * derivative).sum(axis=0) / squares)
    return columns


def count_drifts(n_scans: int, tr: float, high_pass_seconds: float) -> int:
    return min(int(2 * n_scans * tr / high_pass_seconds), n_scans - 1)


def cosine_drifts(n_scans: int, tr: float, high_pass_seconds: float) -> np.ndarray:
    """The discrete cosines, of unit norm, whose period is at least `high_pass_seconds`."""
    count = count_drifts(n_scans, tr, high_pass_seconds)
    phases = np.outer(np.arange(n_scans) + 0.5, np.arange(1, count + 1)) * np.pi / n_scans
    return np.sqrt(2 / n_scans) * np.cos(phases)


def _with_nuisance(run: RunInputs, task: pd.DataFrame, settings: FirstLevel) -> RunDesign:
    scans = np.arange(run.n_scans)
    censored, fd_mm = scans < settings.dummy_scans, np.full(run.n_scans, np.nan)
    tables = []
    physiological: list[str] = []
    if run.confounds is not None:
        tables.append(run.confounds.regressors)
        physiological += run.confounds.physiological
    if run.physiology is not None:
        tables.append(run.physiology)
        physiological += list(run.physiology.columns)
    for table in tables:
        if table.shape[1] and len(table) != run.n_scans:
            raise UserError(
                f"{run.label}: the nuisance regressors have {len(table)} rows, but the run has "
                f"{run.n_scans} scans. Give one row for each stored volume."
            )
    if run.confounds is not None:
        censored, fd_mm = censored | run.confounds.censored, run.confounds.fd_mm
    drifts = cosine_drifts(run.n_scans, run.tr, settings.high_pass_seconds)
    names = [
        *(name for table in tables for name in table.columns),
        *(f"censored_{scan}" for scan in scans[censored]),
        *(f"drift_{number + 1}" for number in range(drifts.shape[1])),
        "constant",
    ]
    values = [table.to_numpy(float) for table in tables if table.shape[1]]
    values += [scans[:, None] == scans[censored], drifts, np.ones(run.n_scans)]
    nuisance = pd.DataFrame(np.column_stack(values), columns=names)
    return RunDesign(
        run.label, run.tr, run.times, task, nuisance, censored, fd_mm, tuple(physiological)
    )
