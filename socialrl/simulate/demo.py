"""The demo's data."""

import json
import shutil
from pathlib import Path

from rich.progress import track

from socialrl.errors import UserError

_MARK = "simulation.json"


def ensure_demo_data(folder: Path, study: str, full: bool = False) -> None:
    """Simulate into `folder`, unless this study is there already."""
    wanted = json.dumps({"study": study, "full": full})
    if folder.exists():
        if (folder / _MARK).is_file() and (folder / _MARK).read_text() == wanted:
            return
        raise UserError(f"{folder} holds other data. Give this demo a folder of its own.")
    from socialrl.simulate.study import DESIGNS, write_participants

    size = DESIGNS[study].full if full else DESIGNS[study].demo
    partial = folder.with_name(f".{folder.name}-unfinished-simulation")
    shutil.rmtree(partial, ignore_errors=True)
    people = write_participants(partial, study, size)
    for _ in track(people, f"Simulating {size.participants} people", total=size.participants):
        pass
    (partial / _MARK).write_text(wanted)
    partial.rename(folder)
