"""The manual's Python examples and commands run as they are printed."""

import shlex
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from socialrl import behavior, first_level
from tests.behavior.designs import bandit_design, ids
from tests.first_level import helpers
from tests.physio import synthetic
from tests.studies import socialrl
from tests.test_docs import PAGES, blocks
from tests.workflow.conftest import make_tiny


def given_to_the_examples():
    """The files and variables that the examples take for granted."""
    rng, settings = np.random.default_rng(0), helpers.settings()
    run = helpers.run_inputs(rng, n_scans=300)
    bold = helpers.image(1000 + helpers.ar_noise(rng, 300, 125), (5, 5, 5))
    bold.to_filename("bold.nii.gz")
    helpers.whole(bold).to_filename("mask.nii.gz")
    synthetic.write(Path(), synthetic.body())
    for path in Path().glob("sub-01_task-x_*"):
        path.rename(path.name.replace("task-x", "task-advice"))
    people = pd.DataFrame({"participant_id": ids(8), "group": ["a", "b"] * 4})
    people[["svo", "age"]] = rng.normal(size=(8, 2))
    design = bandit_design(8).assign(block=1, condition=np.tile(np.repeat(["x", "y"], 50), 8))
    trials = behavior.simulate(design, "q", {"alpha": 0.3, "beta": 4})
    by_value = helpers.settings({"outcome": {"modulators": ["value"]}})
    return {
        "trials": trials.assign(correct=trials["outcome"]),
        "participants": people,
        "log_evidence": pd.DataFrame(rng.normal(size=(8, 2)), columns=["q", "both"]),
        "ask": lambda pair: int(pair[1].own > pair[0].own),
        "times": synthetic.TIMES,
        "settings": settings,
        "events": run.events,
        "matrix": first_level.make_design([run], settings).runs[0].matrix,
        "other_design": first_level.make_design([run], by_value),
        "rois": {"all": np.ones((5, 5, 5))},
        "maps": {i: nib.Nifti1Image(rng.normal(size=(5, 5, 5)), bold.affine) for i in ids(8)},
        "mask": "mask.nii.gz",
    }


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in blocks(page, "python"):
        names = given_to_the_examples() | {"__name__": "example"}
        exec(compile(example, page.name, "exec"), names)


@pytest.mark.slow
def test_commands_run(tmp_path):
    """In the README's order. The demo has a test of its own, and nothing goes to a cluster."""
    data = make_tiny(tmp_path / "study").parent / "data"
    (data / "bids/derivatives").mkdir()
    (data / "fmriprep").rename(data / "bids/derivatives/fmriprep")
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = dict.fromkeys(tuple(shlex.split(line, comments=True)) for line in lines if line)
    for program, *arguments in commands:
        if program == "socialrl" and arguments[0] not in ("demo", "power"):
            arguments = [a.replace("/data/my-study", str(data / "bids")) for a in arguments]
            socialrl(*arguments, *["--dry-run"] * ("slurm" in arguments), cwd=tmp_path)
    assert (tmp_path / "results/report.html").exists()
