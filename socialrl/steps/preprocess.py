"""A participant's raw scans -> derivatives like fMRIPrep's."""

from pathlib import Path

from socialrl import preprocess as stage
from socialrl import results
from socialrl.config.preprocess import Preprocess
from socialrl.jobs.workspace import Workspace


def preprocess(
    work: Workspace, *, t1w: Path, runs: list[stage.RawRun], settings: Preprocess, seed: int
) -> None:
    output = work.output(results.PREPROCESSED)
    stage.participant(t1w, runs, settings, output, work.scratch, seed, work.threads)
