"""The other packages' checks of a study's settings against its tables."""

import pandas as pd

from socialrl import first_level, rois
from socialrl.config import Config
from socialrl.dataset.findings import Findings
from socialrl.dataset.records import Run


def check_analyses(
    config: Config,
    participants: pd.DataFrame,
    trials: pd.DataFrame | None,
    runs: list[Run],
    found: Findings,
) -> None:
    signals: list[str] = []
    if config.behavior:
        from socialrl import behavior

        with found.collecting():
            signals = list(behavior.signal_names(config.behavior))
            if trials is not None:
                found.problems += behavior.problems(trials, config.behavior)
    if config.first_level:
        inputs = [
            first_level.RunInputs(run.label, run.events, run.tr, run.n_scans, run.start_time)
            for run in runs
            if len(run.events) and not (config.behavior and trials is None)
        ]
        found.problems += first_level.problems(config.first_level, inputs, signals)
        found.problems += rois.problems(config.rois, config.space)
