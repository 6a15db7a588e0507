"""Preprocessing of raw scans: a nipype workflow on ANTs that writes what fMRIPrep would."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from socialrl.config.preprocess import Preprocess
from socialrl.preprocess.checks import problems, scan_problems
from socialrl.preprocess.outputs import anatomy_files, run_files
from socialrl.preprocess.scans import RawRun, start_time
from socialrl.preprocess.template import output_grid, output_space

__all__ = [
    "RawRun",
    "anatomy_files",
    "output_grid",
    "output_space",
    "participant",
    "problems",
    "run_files",
    "scan_problems",
    "start_time",
]

# nipype reads these as it is imported; without them it asks a server for its latest version.
os.environ["NIPYPE_NO_ET"] = os.environ["NO_ET"] = "1"


def participant(
    t1w: Path,
    runs: Sequence[RawRun],
    settings: Preprocess,
    output: Path,
    scratch: Path,
    seed: int = 0,
    threads: int = 1,
) -> pd.DataFrame:
    """Write `anatomy_files` and `run_files` under `output`; return the table of verdicts.

    The scans must have BIDS names. `scratch` is this participant's own: a second call resumes from
    what an interrupted one left there, and success removes it. A failed registration is no error;
    its row has `passed` false.
    """
    from socialrl.preprocess.workflow import run_participant

    return run_participant(t1w, runs, settings, output, scratch, seed, threads)
