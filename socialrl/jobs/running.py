"""Runs a job in a process of its own, in the working directory."""

import gc
import multiprocessing
import os
import pickle
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import NoReturn

from filelock import FileLock

from socialrl.errors import UserError
from socialrl.jobs import compiled, records

_LIBRARIES = ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")
# Starting a process reads the exit status of the others, which only one thread may do.
_REAPING = threading.Lock()


def environment() -> dict[str, str]:
    """To be set before the libraries load. Steps share out their threads themselves."""
    one_thread = {f"{library}_NUM_THREADS": "1" for library in _LIBRARIES}
    # Else glibc hands freed arrays back to the system, and the next ones fault in page by page.
    keep_memory = {"MALLOC_MMAP_THRESHOLD_": "32000000", "MALLOC_TRIM_THRESHOLD_": "128000000"}
    return one_thread | keep_memory | {"NUMBA_CACHE_DIR": str(compiled.cache_folder())}


def warm_up(modules: Iterable[str]) -> None:
    """Have the processes of `run_forked` start with these imported. Importing takes longer than
    most jobs do."""
    os.environ.update(environment())
    multiprocessing.set_forkserver_preload(list(modules))


def run_forked(target: str, threads: int) -> None:
    process = multiprocessing.get_context("forkserver").Process(
        target=run_and_exit, args=(target, threads)
    )
    with _REAPING:
        process.start()
        sentinel = process.sentinel
    wait([sentinel])
    with _REAPING:
        process.join()
    if process.exitcode not in (0, 1):
        _record_failure(target.removesuffix(".done"), "it was killed, perhaps for lack of memory.")
    if process.exitcode:
        raise ChildProcessError(target)


def run_and_exit(target: str, threads: int) -> NoReturn:
    name = target.removesuffix(".done")
    # Most objects are the libraries' own, so looking for cycles among them is time lost.
    gc.set_threshold(200_000)
    try:
        with Path(f"{name}.log").open("a") as log:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log.fileno(), stream.fileno())
        started = time.process_time()
        _run(Path.cwd(), name, threads)
        print(f"Finished. CPU seconds: {time.process_time() - started:.2f}")
    except Exception as error:
        _record_failure(name, error)
        with suppress(OSError):
            traceback.print_exc()
        sys.exit(1)
    sys.exit(0)


def _run(work: Path, name: str, threads: int) -> None:
    from socialrl.jobs.workspace import Workspace  # Loads numpy, so not before `environment`.

    step, simulated = pickle.loads((work / f"{name}.job").read_bytes())
    staged, scratch = work / f"{name}.out", work / f"{name}.scratch"
    compiled.take_turns()
    # A job can outlive a Snakemake that was killed, and meet itself in the next run.
    with FileLock(work / f"{name}.lock"):
        try:
            shutil.rmtree(staged, ignore_errors=True)
            step(Workspace(work.parent, staged, scratch, threads, simulated))
            records.publish(work, name, staged)
        finally:
            shutil.rmtree(staged, ignore_errors=True)
        shutil.rmtree(scratch, ignore_errors=True)
    (work / f"{name}.error").unlink(missing_ok=True)


def _record_failure(name: str, cause: Exception | str) -> None:
    _, rule, key = name.rpartition(".")[0].split("/")
    message = f"{rule} failed for {key}: {cause}"
    if not isinstance(cause, UserError):
        message += f"\nIts log is {Path.cwd() / name}.log"
    with suppress(OSError):  # The disk may be full.
        Path(f"{name}.error").write_text(message)
