"""Finds and reads the user's files, and checks a study before any job runs."""

from socialrl.dataset.draft import draft_config
from socialrl.dataset.records import Run, Study, with_signals
from socialrl.dataset.scans import preprocessed_runs
from socialrl.dataset.study import load_study

__all__ = ["Run", "Study", "draft_config", "load_study", "preprocessed_runs", "with_signals"]
