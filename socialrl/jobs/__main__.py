"""Runs one job in the working directory: `python -m socialrl.jobs NAME.done THREADS`."""

import gc
import os
import pickle
import shutil
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from socialrl.errors import UserError
from socialrl.jobs import compiled, records

_THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")


def run(work: Path, name: str, threads: int) -> None:
    # Imported here because the libraries read their thread limits as they load.
    from filelock import FileLock

    from socialrl.jobs.workspace import Workspace

    step, simulated = pickle.loads((work / f"{name}.job").read_bytes())
    if "numba" in sys.modules:
        compiled.take_turns()
    staged, scratch = work / f"{name}.out", work / f"{name}.scratch"
    space = Workspace(work.parent, staged, scratch, threads, simulated)
    # A job can outlive a Snakemake that was killed, and meet itself in the next run.
    with FileLock(work / f"{name}.lock"):
        try:
            shutil.rmtree(space.staged, ignore_errors=True)
            step(space)
            records.publish(work, name, space.staged)
        finally:
            shutil.rmtree(space.staged, ignore_errors=True)
        shutil.rmtree(space.scratch, ignore_errors=True)


def main(target: str, threads: str) -> int:
    work, name = Path.cwd(), target.removesuffix(".done")
    os.environ.update({f"{library}_NUM_THREADS": threads for library in _THREAD_VARIABLES})
    os.environ.setdefault("NUMBA_CACHE_DIR", str(compiled.cache_folder()))
    # Most objects are the libraries' own, so looking for cycles among them is time lost.
    gc.set_threshold(200_000)
    _, rule, key = name.rpartition(".")[0].split("/")
    try:
        run(work, name, int(threads))
    except UserError as error:
        message = str(error)
    except Exception as error:
        traceback.print_exc()
        message = f"{rule} failed for {key}: {error}\nSee {work / name}.log"
    else:
        print(f"Finished {rule} for {key}.")
        (work / f"{name}.error").unlink(missing_ok=True)
        return 0
    print(message, file=sys.stderr)
    with suppress(OSError):  # The disk may be full.
        (work / f"{name}.error").write_text(message)
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
