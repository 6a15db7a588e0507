"""Time and peak memory of preprocessing one person; motion correction against antsMotionCorr."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil

from benchmarks.table import show
from socialrl import preprocess
from socialrl.config.preprocess import Preprocess
from socialrl.plan import costs
from socialrl.preprocess import ants
from socialrl.preprocess.motion import estimate_motion
from socialrl.simulate.raw import raw_bold, raw_t1w

T1W, BOLD = Path("sub-01_T1w.nii.gz"), Path("sub-01_task-x_bold.nii.gz")
SIDECAR = {"RepetitionTime": 2.0, "PhaseEncodingDirection": "j-"}
THREADS = 2
PEER_SCANS = 12


def run(quick: bool) -> list[dict]:
    if found := preprocess.problems(Preprocess()):
        print(*found, file=sys.stderr)
        return []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return _whole_participant(quick) + _motion(voxel_mm=4 if quick else 3)


def _whole_participant(quick: bool) -> list[dict]:
    t1w_mm, bold_mm, n_scans = (2, 4, 20) if quick else (1, 3, 300)
    settings = Preprocess(anatomy_mm=4, voxel_mm=4) if quick else Preprocess()
    raw_t1w(0, "sub-01", t1w_mm).image.to_filename(T1W)
    bold = raw_bold(0, "sub-01", "run-1", n_scans=n_scans, voxel_mm=bold_mm, distortion_mm=6)
    bold.image.to_filename(BOLD)
    # A process of its own, so that the simulator's memory does not count.
    code = (
        "from pathlib import Path; from socialrl import preprocess as p;"
        f"p.participant(Path('{T1W}'), [p.RawRun(Path('{BOLD}'), {SIDECAR})],"
        f"p.Preprocess(**{settings.model_dump()}), Path('out'), Path('scratch'), 0, {THREADS})"
    )
    began, cpu_before, peak_bytes = time.perf_counter(), _cpu_seconds(), 0
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak_bytes = max(peak_bytes, _memory_bytes(process.pid))
            time.sleep(0.25)
    if process.returncode:
        raise RuntimeError("Preprocessing failed.")

    run = SimpleNamespace(shape=bold.image.shape[:3], n_scans=n_scans)
    planned = costs.preprocess(T1W, [run], settings)
    size = f"{t1w_mm} mm T1w, {n_scans} scans of {bold_mm} mm into {settings.voxel_mm:g} mm"
    measures = [
        ("time", time.perf_counter() - began, "s", f"{size}, {THREADS} threads"),
        ("CPU time", _cpu_seconds() - cpu_before, "s", f"planned: {planned.cpu_seconds:.0f} s"),
        (
            "peak memory",
            peak_bytes / 1e6,
            "MB",
            f"all processes; planned: {planned.memory_mb:.0f} MB",
        ),
    ]
    return [
        {"measure": f"preprocess one person: {name}", "ours": value, "peer": None, "unit": unit}
        | {"note": note}
        for name, value, unit, note in measures
    ]


def _motion(voxel_mm: float) -> list[dict]:
    truth = raw_bold(0, "sub-01", "run-1", n_scans=PEER_SCANS, voxel_mm=voxel_mm)
    truth.image.to_filename("short.nii")
    truth.image.slicer[..., 0].to_filename("first.nii")
    began = _cpu_seconds()
    ours = estimate_motion(Path("short.nii"))
    between = _cpu_seconds()
    ants.call(
        *("antsMotionCorr", "-d", 3, "-o", "[peer,peer.nii]", "-u", 1, "-e", 1),
        *("-m", "MI[first.nii,short.nii,1,32,Regular,0.2]", "-t", "Rigid[0.1]"),
        *("-i", "25x15", "-s", "1x0", "-f", "2x1", "--random-seed", 1),
    )
    error = np.abs(ours.parameters - truth.motion)
    return [
        {
            "measure": "motion correction: CPU time per scan",
            "ours": (between - began) / PEER_SCANS,
            "peer": (_cpu_seconds() - between) / PEER_SCANS,
            "unit": "s",
            "note": f"antsMotionCorr, {voxel_mm} mm; our largest errors are "
            f"{error[:, :3].max():.3f} mm and {np.degrees(error[:, 3:].max()):.3f} degrees",
        }
    ]


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def _memory_bytes(pid: int) -> int:
    """Of a process and its descendants, counting the pages that they share once."""
    try:
        parent = psutil.Process(pid)
        return sum(p.memory_full_info().pss for p in [parent, *parent.children(recursive=True)])
    except psutil.Error:  # one of them has just ended
        return 0


if __name__ == "__main__":
    show(run("--quick" in sys.argv))
