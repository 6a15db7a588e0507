import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from socialrl import first_level, physio
from tests.physio.synthetic import N_SCANS, TIMES, beat_times, body, write


def test_a_cardiac_artefact_is_removed_where_it_was_planted(tmp_path):
    rng, beats = np.random.default_rng(0), beat_times()
    task = np.sin(TIMES / 5)
    clean = 1000 + 2 * task + rng.normal(0, 2, (8, 8, 8, N_SCANS))
    cycle = 2 * np.pi * np.interp(TIMES, beats, np.arange(len(beats)))
    pulsing = clean.copy()
    midbrain = np.s_[2:6, 2:6, :4]
    pulsing[midbrain] += 8 * np.cos(cycle - 1) + 3 * np.sin(2 * cycle)

    plain = pd.DataFrame({"task": task, "constant": 1.0})
    corrected = plain.join(physio.retroicor(write(tmp_path, body(rate=500)), TIMES))

    def mean_t(data, design):
        bold, mask = (nib.Nifti1Image(x, np.eye(4)) for x in (data, np.ones((8, 8, 8))))
        maps = first_level.fit(bold, design, {"task": "task"}, mask=mask, smoothing_fwhm=0)
        return maps["task"].t.get_fdata()[midbrain].mean()

    assert mean_t(pulsing, corrected) > 1.5 * mean_t(pulsing, plain)
    assert mean_t(pulsing, corrected) == pytest.approx(mean_t(clean, corrected), rel=0.02)
