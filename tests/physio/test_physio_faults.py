"""A bad recording is an error, or a fallback that the config chose; never silent zeros."""

import gzip
import re

import numpy as np
import pytest

from socialrl import physio
from socialrl.config.physio import Physio
from socialrl.errors import UserError
from socialrl.physio.recordings import Recording, describe
from tests.physio.synthetic import (
    N_SCANS,
    TIMES,
    TR,
    beat_times,
    body,
    cardiac_error,
    phase,
    with_triggers,
    write,
)


def noise(values):
    return np.random.default_rng(0).normal(0, 1, len(values))


DAMAGE = {
    "flat belt": ("respiratory", lambda x: 0.3, "is flat"),
    "slack belt": ("respiratory", lambda x: 0.005 * noise(x), "shows no breathing"),
    "lost belt": ("respiratory", lambda x: np.nan, "is missing"),
    "flat heart": ("cardiac", lambda x: 0.0, "is flat"),
    "lost heart": ("cardiac", lambda x: np.nan, "is missing"),
    "quiet heart": ("cardiac", lambda x: 0.005 * noise(x), "has no beats"),
    "noisy heart": ("cardiac", lambda x: 0.5 * noise(x), "(gives|does not)"),
}


def damaged(folder, kind):
    signal, damage, _ = DAMAGE[kind]
    samples = body()
    samples.loc[80:120, signal] = damage(samples.loc[80:120, signal])
    return write(folder, samples)


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_stretch_is_named(tmp_path, kind):
    signal, _, words = DAMAGE[kind]
    with pytest.raises(UserError, match=f"physio.tsv.gz: the {signal} signal {words}") as error:
        physio.retroicor(damaged(tmp_path, kind), TIMES)
    spans = np.array(re.findall(r"from (\S+) to (\S+) s", str(error.value)), dtype=float)
    assert [spans.min(), spans.max()] == pytest.approx([80, 120], abs=8)


@pytest.mark.parametrize("kind", DAMAGE)
def test_skip_scans_keeps_the_rest_of_the_run(tmp_path, kind):
    settings = Physio(bad_recordings="skip_scans", heart_rate=True, respiration_volume=True)
    sound = physio.retroicor(write(tmp_path, body(), "sound"), TIMES)
    found = physio.regressors([damaged(tmp_path, kind)], TIMES, TR, settings)
    assert np.isfinite(found.regressors).all(axis=None)
    away, inside = np.abs(TIMES - 100) > 30, np.abs(TIMES - 100) < 12
    assert sound[away].corrwith(found.regressors[away]).filter(like="1").min() > 0.97
    column = found.regressors[f"{DAMAGE[kind][0]}_cos1"]
    np.testing.assert_allclose(column[inside], column.mean())
    assert set(found.faults["signal"]) == {DAMAGE[kind][0]}
    assert any("scans are left uncorrected" in note for note in found.notes)


def test_skip_signal_leaves_no_empty_columns(tmp_path):
    settings = Physio(bad_recordings="skip_signal")
    found = physio.regressors([damaged(tmp_path, "flat belt")], TIMES, TR, settings)
    assert found.regressors.columns.str.startswith("cardiac").tolist() == [True] * 6
    assert cardiac_error(found.regressors).max() < 0.1
    assert "left out of this run" in found.notes[-1]


@pytest.mark.parametrize("signal", ["cardiac", "respiratory"])
@pytest.mark.parametrize(
    "replace", [lambda x: 0.0, lambda x: np.nan, noise], ids=["zero", "missing", "noise"]
)
def test_a_dead_channel(tmp_path, signal, replace):
    samples = body()
    samples[signal] = replace(samples[signal])
    path = write(tmp_path, samples)
    with pytest.raises(UserError, match=f"the {signal} signal"):
        physio.retroicor(path, TIMES)
    kept = physio.retroicor(path, TIMES, Physio(bad_recordings="skip_scans"))
    assert kept.shape[1] == (8 if signal == "cardiac" else 6)


def test_a_clipped_belt(tmp_path):
    samples = body()
    samples["respiratory"] = samples["respiratory"].clip(upper=0.4)
    with pytest.raises(UserError, match="respiratory signal is clipped from"):
        physio.retroicor(write(tmp_path, samples), TIMES)


@pytest.mark.parametrize(("bpm", "words"), [(28, "under 35 bpm"), (170, "over 150 bpm")])
def test_an_implausible_heart_rate(tmp_path, bpm, words):
    with pytest.raises(UserError, match=words):
        physio.retroicor(write(tmp_path, body(beats=beat_times(bpm))), TIMES)


def test_one_beat_in_eight_missing_at_a_plausible_mean_rate(tmp_path):
    beats = np.delete(beat_times(), np.s_[::8])
    with pytest.raises(UserError, match=r"has 2\d missed or spurious beats"):
        physio.retroicor(write(tmp_path, body(beats=beats)), TIMES)


def test_faults_outside_the_run_do_not_count(tmp_path):
    samples = body(-60, 260)
    samples.loc[:-5] = 0.0
    samples.loc[205:] = np.nan
    assert cardiac_error(physio.retroicor(write(tmp_path, samples), TIMES)).max() < 0.1


@pytest.mark.parametrize(
    ("start", "stop", "stretch"),
    [(-10, 150, "150.0 to 200.0"), (20, 210, "0.0 to 20.0"), (300, 400, "0.0 to 200.0")],
)
def test_a_recording_must_cover_the_run(tmp_path, start, stop, stretch):
    path = write(tmp_path, body(start, stop))
    [problem] = physio.problems([path], N_SCANS * TR, Physio())
    assert f"{path} covers {start}.0 to {stop}.0 s" in problem
    with pytest.raises(UserError, match=f"from {stretch} s"):
        physio.retroicor(path, TIMES)


def test_an_absent_signal(tmp_path):
    path = write(tmp_path, body()[["cardiac"]])
    [problem] = physio.problems([path], N_SCANS * TR, Physio())
    assert "no recording has a `respiratory` column" in problem
    found = physio.regressors([], TIMES, TR, Physio(bad_recordings="skip_signal"))
    assert found.regressors.shape == (N_SCANS, 0)
    assert len(found.notes) == 2


@pytest.mark.parametrize(
    ("sidecar", "words"),
    [
        ({"StartTime": None}, "`StartTime`"),
        ({"SamplingFrequency": "100"}, "`SamplingFrequency`"),
        ({"SamplingFrequency": 0.01}, "too slow"),
        ({"Columns": ["cardiac", "Cardiac"]}, "`Columns`"),
    ],
)
def test_bad_sidecars(tmp_path, sidecar, words):
    [problem] = physio.problems([write(tmp_path, body(0, 5), **sidecar)], 5, Physio())
    assert words in problem


def test_sidecars_are_inherited_and_a_malformed_one_is_not_passed_over(tmp_path):
    path = tmp_path / "sub-01/func/sub-01_task-x_run-01_physio.tsv.gz"
    path.parent.mkdir(parents=True)
    general = '{"SamplingFrequency": 50, "StartTime": 0, "Columns": ["cardiac"]}'
    (tmp_path / "physio.json").write_text(general)
    (tmp_path / "task-x_run-1_physio.json").write_text('{"StartTime": -3}')
    (tmp_path / "task-x_run-2_physio.json").write_text('{"StartTime": -9}')
    (tmp_path / "task-x_old_physio.json").write_text('{"SamplingFrequency": 9}')
    assert describe(path) == Recording(path, 50, -3, ["cardiac"])
    (tmp_path / "sub-01/sub-01_task-x_physio.json").write_text('{"StartTime": -4,}')
    assert "not valid JSON" in physio.problems([path], 5, Physio())[0]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (gzip.compress(b"1\t2\n\t2\n1\t2\n"), "row 2"),
        (gzip.compress(b"1\t2\n\t\n1\t2\n"), "blank rows"),
        (gzip.compress(b"cardiac\trespiratory\n1\t2\n"), "no header"),
        (gzip.compress(b"1\t2\t3\n"), "has 3 columns"),
        (gzip.compress(b""), "is empty"),
        (gzip.compress(b"1\t2\n" * 999)[:-12], "cannot be read"),
    ],
    ids=["cell", "row", "header", "columns", "empty", "truncated"],
)
def test_bad_files(tmp_path, content, words):
    path = write(tmp_path, body(0, 5))
    path.write_bytes(content)
    with pytest.raises(UserError, match=f"physio.tsv.gz.*{words}"):
        physio.retroicor(path, TIMES)


def test_volumes_cut_from_the_start_keep_their_triggers(tmp_path):
    path = write(tmp_path, with_triggers(body(), TR * np.arange(N_SCANS)))
    settings = Physio(alignment="last_trigger")
    whole, cut = (physio.retroicor(path, times, settings) for times in (TIMES, TIMES[3:]))
    np.testing.assert_allclose(phase(cut, "cardiac"), phase(whole, "cardiac")[3:], atol=1e-6)
