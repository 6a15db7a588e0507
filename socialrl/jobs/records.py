"""The working directory's files about each job.

    <name>.json   what Snakemake must know: the jobs that it needs, and its resources
    <name>.job    the step and its arguments
    <name>.files  the results that it put in place
    <name>.done   written last; Snakemake's target
    <name>.error  why it failed, for the user
    <name>.log    all that it printed

This module imports nothing heavy: Snakemake reads it again inside every cluster job.
"""

import json
import os
import pickle
import shutil
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from socialrl.jobs.job import Job

WORK = ".work"
"""The working directory, inside the results folder."""


def save(job: "Job", work: Path) -> None:
    """Describe a job to Snakemake. If one of its results has been deleted, it is to run again."""
    description = work / f"{job.name}.json"
    if not description.exists():
        description.parent.mkdir(parents=True, exist_ok=True)
        write_whole(description.with_suffix(".job"), pickle.dumps((job.step, job.simulated)))
        needs = [f"{needed.name}.done" for needed in job.needs]
        write_whole(description, json.dumps({"needs": needs, **job.resources()}).encode())
    elif not all(path.exists() for path in _results_of(work, job.name)):
        description.with_suffix(".done").unlink(missing_ok=True)


def describe(name: str) -> dict[str, Any]:
    return json.loads(Path(f"{name}.json").read_text())


def remove_outdated(work: Path, current: set[str], rules: str) -> None:
    """Remove the results of other settings before any job runs, so that a run which fails or
    stops early leaves none of them to pass for current."""
    files = work.glob(f"jobs/{rules}/*.*")
    names = {path.relative_to(work).with_suffix("").as_posix() for path in files}
    for name in names - current:
        remove_results(work, name)
        for suffix in ("json", "job", "log", "error", "lock"):
            (work / f"{name}.{suffix}").unlink(missing_ok=True)
        shutil.rmtree(work / f"{name}.scratch", ignore_errors=True)
        shutil.rmtree(work / f"{name}.out", ignore_errors=True)
    for error in work.glob("jobs/*/*.error"):
        error.unlink()


def remove_results(work: Path, name: str) -> None:
    """Remove what one job wrote, and never a file that the user added."""
    (work / f"{name}.done").unlink(missing_ok=True)
    for path in _results_of(work, name):
        path.unlink(missing_ok=True)
        with suppress(OSError):  # Stops at the first folder that holds something else.
            os.removedirs(path.parent)
    (work / f"{name}.files").unlink(missing_ok=True)


def publish(work: Path, name: str, staged: Path) -> None:
    """Move a finished job's files into the results."""
    files = sorted(path.relative_to(staged) for path in staged.rglob("*") if path.is_file())
    write_whole(work / f"{name}.files", json.dumps([str(path) for path in files]).encode())
    for path in files:
        os.renames(staged / path, work.parent / path)
    (work / f"{name}.done").touch()


def failures(work: Path) -> list[str]:
    return sorted({path.read_text() for path in work.glob("jobs/*/*.error")})


def write_whole(path: Path, content: bytes) -> None:
    """A reader sees all of the file or none of it."""
    partial = path.with_suffix(f".{os.getpid()}-partial")
    partial.write_bytes(content)
    partial.replace(path)


def _results_of(work: Path, name: str) -> list[Path]:
    listing = work / f"{name}.files"
    return [work.parent / p for p in json.loads(listing.read_text())] if listing.exists() else []
