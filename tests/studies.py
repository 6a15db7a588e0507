"""Small simulated studies, and running the command line on them as a user would."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from filelock import FileLock

from socialrl import files
from socialrl.simulate.design import Size
from socialrl.simulate.study import simulate_study

# The least in which each paper's planted effects are found.
SIZES = {
    "advice": Size(participants=16, trials=80, voxel_mm=6),
    "self_other": Size(participants=10, trials=30, voxel_mm=8),
    "social_feedback": Size(participants=42, trials=75),
}
QUICK = {"group.permutations": 500, "recovery.players": 20, "recovery.compared_players": 5}


def socialrl(*arguments, cwd=None, check=True, **environment):
    done = subprocess.run(
        [sys.executable, "-m", "socialrl", *map(str, arguments)],
        cwd=cwd or Path(arguments[1]).parent,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def edit_config(path, changes):
    """Set keys such as `group.permutations`. None removes one."""
    settings = yaml.safe_load(path.read_text())
    for key, value in changes.items():
        *parents, last = key.split(".")
        section = settings
        for name in parents:
            section = section.setdefault(name, {})
        if value is None:
            section.pop(last, None)
        else:
            section[last] = value
    path.write_text(yaml.safe_dump(settings))
    return path


def make_study(folder, study, size=None, changes=None, **options):
    """Simulate into folder/data, and return the path of the paper's config beside it."""
    simulate_study(folder / "data", study, size or SIZES[study], **options)
    config = folder / "config.yaml"
    config.write_bytes((files.STUDY_CONFIGS / f"{study}.yaml").read_bytes())
    return edit_config(config, QUICK | (changes or {}))


def once(tmp_path_factory, name, make):
    """A folder that `make` fills once, however many workers pytest has. Do not write to it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{folder}.lock"):
        if not (folder / "made").exists():
            make(folder)
            (folder / "made").touch()
    return folder


def _analysed(tmp_path_factory, study):
    def make(folder):
        (folder / "printed.txt").write_text(socialrl("run", make_study(folder, study)).stdout)

    return once(tmp_path_factory, study, make) / "results"


@pytest.fixture(scope="session")
def advice_results(tmp_path_factory):
    return _analysed(tmp_path_factory, "advice")


@pytest.fixture(scope="session")
def self_other_results(tmp_path_factory):
    return _analysed(tmp_path_factory, "self_other")


@pytest.fixture(scope="session")
def social_feedback_results(tmp_path_factory):
    return _analysed(tmp_path_factory, "social_feedback")
