"""Against PhysIO, on a synthetic recording and on real ones."""

import numpy as np
import pandas as pd
import pytest

from socialrl import physio
from socialrl.config.physio import Physio
from socialrl.errors import UserError
from socialrl.physio.beats import cardiac_phase
from socialrl.physio.terms import fourier_terms
from tests.physio.synthetic import angle_error, phase


@pytest.fixture(scope="module")
def answers(reference):
    return {path.stem: pd.read_csv(path, sep="\t") for path in reference.glob("physio/*.tsv")}


@pytest.fixture(scope="module")
def recording(reference):
    return reference / "physio" / "sub-01_task-advice_physio.tsv.gz"


def correlations(ours, theirs):
    pairs = zip(np.asarray(ours).T, np.asarray(theirs).T, strict=True)
    return np.array([np.corrcoef(a, b)[0, 1] for a, b in pairs])


def test_terms_from_the_given_phases(answers):
    phases = answers["phases"].dropna()
    given = {name: phases[f"{name}_phase"].to_numpy() for name in ("cardiac", "respiratory")}
    ours = pd.DataFrame(fourier_terms(given, Physio()))
    np.testing.assert_allclose(ours, answers["regressors"].loc[phases.index], atol=1e-6, rtol=0)


def test_phase_from_the_given_beats(answers):
    phases, beats = answers["phases"], answers["r_peaks_detected"]["time"].to_numpy()
    ours = cardiac_phase(beats, phases["time"].to_numpy())
    assert angle_error(ours, phases["cardiac_phase"]).max() < 1e-6


def test_every_beat_is_found_within_10_ms(answers, recording):
    found = physio.regressors([recording], answers["phases"]["time"], 2.5, Physio())
    truth = answers["r_peaks_true"].query("0 <= time <= 140")["time"]
    np.testing.assert_allclose(found.beats["time"], truth, atol=0.01, rtol=0)
    assert found.notes == []


def test_regressors_from_the_recording(answers, recording):
    phases, theirs = answers["phases"], answers["regressors"]
    ours = physio.retroicor(recording, phases["time"])
    assert angle_error(phase(ours, "cardiac"), phases["cardiac_phase"]).max() < 0.05
    assert correlations(ours, theirs)[:6].min() >= 0.99
    defined = phases["respiratory_phase"].notna()
    errors = angle_error(phase(ours, "respiratory"), phases["respiratory_phase"])
    assert errors[defined].max() < 0.15
    assert correlations(ours[defined], theirs[defined])[6:].min() >= 0.97


@pytest.mark.parametrize(
    ("name", "tr", "reference_slice", "alignment"),
    [
        ("PPU3T", 1.45, 8 / 16, "checked"),
        ("PPU3T", 1.45, 8 / 16, "first_trigger"),
        ("ECG3T_V2", 2.5, 15 / 32, "last_trigger"),
        ("PPU3T_Separate_Files", 0.5, 0, "checked"),
        ("PPU3T_Separate_Files", 0.5, 0, "last_trigger"),
    ],
)
def test_real_recordings_agree_with_physio(real, name, tr, reference_slice, alignment):
    folder = real / "physio-tapas" / name
    theirs = np.loadtxt(folder / "multiple_regressors.txt")
    recordings, settings = list(folder.glob("*.tsv.gz")), Physio(alignment=alignment)
    assert physio.problems(recordings, len(theirs) * tr, settings) == []
    ours = physio.retroicor(recordings, (np.arange(len(theirs)) + reference_slice) * tr, settings)
    assert correlations(ours, theirs)[ours.columns.str.endswith("1")].min() >= 0.9


def test_the_real_ecg_has_triggers_that_contradict_its_start_time(real):
    [recording] = real.glob("physio-tapas/ECG3T_V2/*.tsv.gz")
    with pytest.raises(UserError, match=r"contradict StartTime.*310 triggers.*73\.79"):
        physio.retroicor(recording, np.arange(305) * 2.5)


@pytest.mark.parametrize("person", range(1, 11))
def test_real_pulses_with_inherited_sidecars(real, person):
    [recording] = real.glob(f"physio-ds210/sub-{person:02}/func/*.tsv.gz")
    settings = Physio(heart_rate=True, respiration_volume=True)
    found = physio.regressors([recording], np.arange(260) * 2.0 + 1, 2.0, settings)
    assert np.linalg.matrix_rank(found.regressors - found.regressors.mean()) == 20
    assert found.beats["interpolated"].mean() < 0.01

    # The pulse wave's own period, from its autocorrelation, is an independent heart rate.
    wave = np.loadtxt(recording)[:, 0]
    wave -= wave.mean()
    lags = np.arange(25, 70)
    period_s = lags[np.argmax([wave[lag:] @ wave[:-lag] for lag in lags])] / 50
    assert found.beats["bpm"].median() == pytest.approx(60 / period_s, rel=0.2)
