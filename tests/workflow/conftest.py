import numpy as np
import pytest

from socialrl.config import load_config
from socialrl.dataset import load_study
from socialrl.images import load_volume
from socialrl.plan.study import plan_study
from socialrl.simulate.design import Size
from tests.studies import make_study

TINY = {
    "behavior.models": ["rw_integrated", "rw_cue"],
    "behavior.use": "rw_integrated",
    "behavior_analyses": None,
    "first_level": {
        "hrf": "spm",
        "confounds": ["motion"],
        "events": {"outcome": {"onset": "outcome_onset", "duration": 0, "modulators": ["delta1"]}},
        "contrasts": {"error": "outcome_x_delta1", "seen": "outcome"},
    },
    "group.tests": {
        "mean": {"contrasts": "error"},
        "svo": {"formula": "svo", "contrasts": "error"},
    },
    "group.permutations": 100,
    "rois": {"striatum": "striatum"},
    "recovery.players": 10,
}


def make_tiny(folder, people=5):
    return make_study(folder, "advice", Size(people, 30, voxel_mm=12), TINY)


@pytest.fixture
def tiny(tmp_path):
    """The config of a study that is only large enough to pass through every stage."""
    return make_tiny(tmp_path / "my study")


def planned(path):
    config = load_config(path)
    return {job.name for job in plan_study(config, load_study(config))}


def finished(results):
    """Each finished job, with the time at which it finished."""
    work = results / ".work"
    return {
        str(path.relative_to(work).with_suffix("")): path.stat().st_mtime_ns
        for path in work.glob("jobs/*/*.done")
    }


def assert_same_results(ours, theirs):
    """The same files with the same bytes, but for the settings, which name the results folder."""

    def listing(folder):
        found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
        return {path for path in found if path.parts[0] not in (".work", "resolved_config.yaml")}

    assert listing(ours) == listing(theirs)
    for name in sorted(listing(ours)):
        if name.name.endswith(".nii.gz"):
            np.testing.assert_array_equal(
                load_volume(ours / name)[0], load_volume(theirs / name)[0]
            )
        else:
            assert (ours / name).read_bytes() == (theirs / name).read_bytes(), name
