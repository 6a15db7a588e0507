"""Known beats and breaths come back, from awkward recordings too."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from socialrl import physio
from socialrl.config.physio import Physio
from socialrl.errors import UserError
from socialrl.physio.beats import repair
from socialrl.physio.terms import RESPONSES, slow_term
from tests.physio.synthetic import (
    N_SCANS,
    TIMES,
    TR,
    beat_times,
    body,
    cardiac_error,
    with_triggers,
    write,
)

ONSETS = np.arange(N_SCANS) * TR


@pytest.mark.parametrize("bpm", [42, 65, 110])
@pytest.mark.parametrize(
    ("wave", "sign"), [("ecg", 1), ("ecg", -1), ("ecg_in_scanner", 1), ("pulse", 1)]
)
def test_beats_of_any_sensor_and_rate(tmp_path, wave, sign, bpm):
    beats = beat_times(bpm)
    samples = body(wave=wave, beats=beats, rate=200)
    samples["cardiac"] *= sign
    assert cardiac_error(physio.retroicor(write(tmp_path, samples), TIMES), beats).max() < 0.2


@pytest.mark.parametrize("wave", ["ecg", "pulse"])
def test_one_spike_does_not_hide_later_beats(tmp_path, wave):
    samples = body(wave=wave)
    samples.loc[20:20.05, "cardiac"] = 200
    errors = cardiac_error(physio.retroicor(write(tmp_path, samples), TIMES))
    assert errors[TIMES > 25].max() < 0.2


@given(st.integers(0, 100), st.sets(st.integers(1, 12), max_size=4), st.floats(0.3, 0.7))
def test_repair_restores_missed_beats_and_removes_false_ones(seed, places, fraction):
    truth = beat_times(seed=seed)[:200]
    missed = 14 * np.array(sorted(places), dtype=int)
    false = truth[missed + 6] + fraction * np.diff(truth)[missed + 6]
    repaired = repair(np.sort(np.append(np.delete(truth, missed), false)))
    np.testing.assert_allclose(repaired.times, truth, atol=0.1)
    assert np.flatnonzero(repaired.interpolated).tolist() == missed.tolist()


def test_a_premature_beat_stays_where_it_was():
    beats = np.arange(40.0)
    beats[20] -= 0.4
    np.testing.assert_array_equal(repair(beats).times, beats)


def test_each_file_has_its_own_start_and_rate(tmp_path):
    together = physio.retroicor(write(tmp_path, body()), TIMES)
    files = [
        write(tmp_path, body(-55, 400, rate=250)[["cardiac"]], "cardiac"),
        write(tmp_path, body(-3.3, 201, rate=25)[["respiratory"]], "belt"),
    ]
    apart = physio.retroicor(files, TIMES)
    assert cardiac_error(apart).max() < 0.05
    assert apart.corrwith(together).min() > 0.97


def test_short_gaps_are_bridged_and_noted(tmp_path):
    samples = body()
    samples.loc[50:50.8] = np.nan
    found = physio.regressors([write(tmp_path, samples)], TIMES, TR, Physio())
    assert cardiac_error(found.regressors).max() < 0.3
    assert any("missing cardiac samples" in note for note in found.notes)


@pytest.mark.parametrize("error_s", [-7.3, -TR, 0.5, TR, 3 * TR])
def test_triggers_expose_a_wrong_start_time(tmp_path, error_s):
    path = write(tmp_path, with_triggers(body(stop=220), ONSETS), StartTime=-10 + error_s)
    with pytest.raises(UserError, match=r"physio.tsv.gz: the triggers contradict StartTime"):
        physio.retroicor(path, TIMES)
    for alignment in ("first_trigger", "last_trigger"):
        found = physio.regressors([path], TIMES, TR, Physio(alignment=alignment))
        assert cardiac_error(found.regressors).max() < 0.1
        assert f"{error_s:+.2f} s" in found.notes[0]


@pytest.mark.parametrize("alignment", ["checked", "last_trigger"])
@pytest.mark.parametrize(
    "onsets",
    [np.arange(-4, N_SCANS) * TR, np.delete(ONSETS, [30, 31]), np.arange(10 * N_SCANS) * TR / 10],
    ids=["dummies", "lost", "slices"],
)
def test_trigger_trains(tmp_path, onsets, alignment):
    path = write(tmp_path, with_triggers(body(), onsets))
    assert cardiac_error(physio.retroicor(path, TIMES, Physio(alignment=alignment))).max() < 0.1


def test_triggers_correct_a_drifting_clock_in_every_file(tmp_path):
    samples = with_triggers(body(start=-1), ONSETS)
    files = [
        write(tmp_path, samples[columns], columns[0], SamplingFrequency=100.2)
        for columns in (["cardiac"], ["respiratory", "trigger"])
    ]
    assert cardiac_error(physio.retroicor(files, TIMES)).max() < 0.1
    nominal = physio.retroicor(files, TIMES, Physio(alignment="start_time"))
    assert cardiac_error(nominal).max() > 2


def test_alignment_needs_triggers(tmp_path):
    with pytest.raises(UserError, match="no triggers to align by"):
        physio.retroicor(write(tmp_path, body()), TIMES, Physio(alignment="first_trigger"))


def test_orders_set_the_columns(tmp_path):
    settings = Physio(cardiac_order=1, respiratory_order=0, interaction_order=0)
    path = write(tmp_path, body()[["cardiac"]])
    assert physio.problems([path], N_SCANS * TR, settings) == []
    assert list(physio.retroicor(path, TIMES, settings)) == ["cardiac_cos1", "cardiac_sin1"]


@pytest.mark.parametrize(
    ("name", "peak_s", "dip_s"), [("heart_rate", 4, 12), ("respiration_volume", 3, 16)]
)
def test_a_brief_change_gives_the_published_response(name, peak_s, dip_s):
    at = np.arange(0, 2000, 0.1)
    response = slow_term(name, at, 1.0 * np.isclose(at, 100), np.arange(100, 160, 0.5))
    assert response.argmax() / 2 == pytest.approx(peak_s, abs=0.6)
    assert response.argmin() / 2 == pytest.approx(dip_s, abs=0.6)


def test_slow_regressors_follow_the_rate_and_the_depth(tmp_path):
    fine = np.arange(-70, 300, 0.1)
    rate_hz = 1.1 + 0.15 * np.sin(fine / 6)
    samples = body(beats=np.interp(np.arange(1, 390), np.cumsum(rate_hz) / 10, fine))
    settings = Physio(heart_rate=True, respiration_volume=True)
    ours = physio.retroicor(write(tmp_path, samples), TIMES, settings)
    for name, change in {
        "heart_rate": np.sin(fine / 6),
        "respiration_volume": np.sin(fine / 11),
    }.items():
        expected = np.convolve(change, RESPONSES[name](np.arange(0, 60, 0.1)))[: len(fine)]
        assert np.corrcoef(ours[name][15:], np.interp(TIMES, fine, expected)[15:])[0, 1] > 0.97
