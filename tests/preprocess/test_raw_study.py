"""From raw BIDS to maps with `socialrl run`."""

import numpy as np
import pytest
import yaml

from socialrl import results
from socialrl.preprocess.volumes import Volume
from socialrl.simulate.raw_study import PEAKS_MM, write_raw_study
from tests.studies import socialrl

VOXEL_MM = 4
CONFIG = {
    "bids": "raw bids",
    "preprocess": {"voxel_mm": VOXEL_MM, "anatomy_mm": 4},
    "first_level": {
        "events": {"outcome": {"onset": "onset", "duration": 0, "modulators": list(PEAKS_MM)}},
        "contrasts": {signal: f"outcome_x_{signal}" for signal in PEAKS_MM},
    },
    "group": {"permutations": 100},
}


@pytest.mark.slow
def test_planted_effects_come_back_through_the_whole_workflow(ants, tmp_path):
    write_raw_study(tmp_path / "raw bids", n_participants=3, distortion_mm=6)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    socialrl("run", tmp_path / "config.yaml")

    for signal, planted in PEAKS_MM.items():
        pattern = f"sub-*/**/*contrast-{results.label(signal)}_stat-effect_statmap.nii.gz"
        maps = [Volume.load(path) for path in (tmp_path / "results").glob(pattern)]
        assert len(maps) == 3
        mean = np.mean([effect.values for effect in maps], axis=0)
        peak = maps[0].points().reshape(-1, 3)[np.nanargmax(mean)]
        assert np.abs(peak - planted).max() <= VOXEL_MM
