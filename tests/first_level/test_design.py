"""Designs against SPM12 and nilearn, and the faults that events can have."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from socialrl import first_level
from socialrl.config.first_level import FirstLevel
from socialrl.errors import UserError
from tests.first_level import helpers as h


def task(events, config=None, tr=2.0, n_scans=150, start_time=0.0, signals=()):
    run = first_level.RunInputs("run-1", events, tr, n_scans, start_time)
    return first_level.make_design([run], config or h.settings(), signals).runs[0].task


@pytest.fixture
def events():
    table = h.trials(np.random.default_rng(0), 300)
    return table.assign(source_file="events.tsv", source_row=table.index + 2)


def test_columns_match_spm(reference):
    def read(name):
        return pd.read_csv(reference / "design" / f"{name}.tsv", sep="\t")

    config = h.settings(
        {
            "advice": {"where": "trial_type == 'advice'", "modulators": ["mu2hat"]},
            "outcome": {"where": "trial_type == 'outcome'", "modulators": ["epsilon2", "epsilon3"]},
        }
    )
    run = first_level.RunInputs("run-1", read("events"), 2.5, 200, 2.5 * 7 / 16)
    design = first_level.make_design([run], config).runs[0]
    spm = read("design_centred").drop(columns="constant")
    assert list(design.task) == list(spm)
    for name, r in design.task.corrwith(spm).items():
        assert r >= {"derivative": 0.97, "dispersion": 0.95}.get(name.split("_")[-1], 0.998)
    assert design.task["outcome"].std() == pytest.approx(spm["outcome"].std(), rel=0.01)
    assert design.task.corrwith(read("design_orthogonalised"))["outcome_x_epsilon3"] < 0.9
    np.testing.assert_allclose(design.nuisance.filter(like="drift"), read("dct"), atol=1e-8)


@pytest.mark.parametrize("hrf", ["spm", "glover + derivative", "glover + derivative + dispersion"])
def test_epochs_match_nilearn(events, hrf):
    from nilearn.glm.first_level import compute_regressor

    events["duration"] = np.linspace(0.5, 14, len(events))
    ours = task(events, h.settings({"cue": {}}, hrf=hrf))
    condition = events["onset"], events["duration"], np.ones(len(events))
    theirs, names = compute_regressor(condition, hrf, np.arange(150) * 2.0, "cue", 400)
    assert list(ours) == names
    np.testing.assert_allclose(ours, theirs, atol=0.005)


@pytest.mark.parametrize("tr", [0.5, 1.0, 3.0])
def test_an_impulse_has_unit_area_at_the_scans_own_times(tr):
    events = pd.DataFrame({"onset": [10.3], "duration": [0]})
    column = task(events, h.settings({"cue": {}}), tr, 150, start_time=0.4 * tr)["cue"]
    expected = h.response((np.arange(150) + 0.4) * tr, [10.3], [1])
    np.testing.assert_allclose(column, expected, atol=5e-4)


def test_modulators_are_centred_by_run_and_scaled_over_runs(events):
    second = events.assign(pe=3 * events["pe"] + 10)
    runs = [first_level.RunInputs(f"{i}", e, 2.0, 150) for i, e in enumerate([events, second])]
    design = first_level.make_design(runs, h.settings(hrf="spm"))
    sd = events["pe"].std() * np.sqrt((1 + 9) / 2)
    expected = h.response(runs[0].times, events["onset"], (events["pe"] - events["pe"].mean()) / sd)
    assert list(design.runs[0].task) == ["outcome", "outcome_x_pe"]
    np.testing.assert_allclose(design.runs[0].task["outcome_x_pe"], expected, atol=1e-3)
    np.testing.assert_allclose(design.runs[1].task["outcome_x_pe"], 3 * expected, atol=3e-3)


def test_the_order_of_modulators_does_not_matter(events):
    events["pe2"] += events["pe"]
    first, second = (
        task(events, h.settings({"outcome": {"modulators": order}}))
        for order in (["pe", "pe2"], ["pe2", "pe"])
    )
    pd.testing.assert_frame_equal(first, second, check_like=True)


def test_missed_trials_have_their_own_regressor_and_stay_out_of_the_centring(events):
    events["response"] = np.where(events.index.isin([3, 7, 9]), "omission", "left")
    events.loc[[3, 7, 9], "pe"] = [np.nan, 1000, np.nan]
    events.loc[9, "onset"] = np.nan  # no outcome was shown
    ours = task(events, h.settings(missed="response == 'omission'"))
    answered = task(events.drop([3, 7, 9]))
    pd.testing.assert_frame_equal(ours[answered.columns], answered)
    expected = h.response(np.arange(150) * 2, events["onset"][[3, 7]], [1, 1])
    np.testing.assert_allclose(ours["outcome_missed"], expected, atol=5e-4)


def test_a_trial_without_a_models_signal_counts_as_missed(events):
    events["trial"] = events.index + 1.0
    events.loc[:4, "pe"] = np.nan
    marked = task(events.assign(missed=events.index <= 4))
    pd.testing.assert_frame_equal(task(events, signals=["pe"]), marked)
    events.loc[2, "trial"] = np.nan
    with pytest.raises(UserError, match="row 4, column 'pe'"):
        task(events, signals=["pe"])


def test_response_times_and_milliseconds(events):
    events["rt"] = np.linspace(0.3, 2, len(events))
    in_ms = events.assign(onset=events["onset"] * 1000, rt=events["rt"] * 1000)
    ours = task(in_ms, h.settings({"cue": {"units": "ms", "response_time": "rt"}}))
    epochs = task(events, h.settings({"cue": {"duration": "rt"}}))
    np.testing.assert_allclose(ours["cue_response_time"], epochs["cue"], atol=1e-9)


def test_split_events_are_named_by_column_and_level(events):
    events["followed"] = events.index % 3 > 0
    config = h.settings({"Advice": {"modulators": "PE", "split_by": "Followed"}}, hrf="spm")
    names = [f"advice_followed_{level}{x}" for level in "01" for x in ("", "_x_pe")]
    assert list(task(events, config)) == names
    assert first_level.contrast_expressions(config) == {"advice_x_pe": "advice_x_pe"}
    assert FirstLevel.model_validate(config.model_dump(mode="json")) == config


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("pe", np.nan, "is missing"),
        ("pe", np.inf, "is infinite"),
        ("pe", "high", "is not a number"),
        ("onset", np.nan, "is missing"),
        ("onset", 301.0, "outside the run"),
        ("onset", 100.0, "repeats an earlier onset"),
        ("duration", -1.0, "is negative"),
        ("duration", 2000.0, "longer than the run"),
    ],
)
def test_a_faulty_cell_is_named_before_and_when_the_design_is_made(events, column, value, message):
    events.loc[1, "onset"] = 100.0
    events[column] = [value if row == 5 else cell for row, cell in events[column].items()]
    config = h.settings({"outcome": {"modulators": ["pe"]}})
    with pytest.raises(
        UserError, match=f"events.tsv, row 7, column '{column}'.*{message}"
    ) as error:
        task(events, config)
    run = first_level.RunInputs("run-1", events, 2.0, 150)
    assert first_level.problems(config, [run]) == [str(error.value)]


def test_events_after_a_scan_that_was_cut_short_can_be_dropped(events):
    ours = task(events, h.settings(events_outside_run="drop"), n_scans=80)
    pd.testing.assert_frame_equal(ours, task(events[events["onset"] < 160], n_scans=80))


SPLIT = {"outcome": {"modulators": ["pe"], "split_by": "side"}}


@pytest.mark.parametrize(
    ("kinds", "contrast", "message"),
    [
        (h.OUTCOME, "outcome_x_ep", "Did you mean 'outcome_x_pe'"),
        (h.OUTCOME, "outcome * outcome_x_pe", "Add and subtract"),
        (h.OUTCOME, "outcome + 1", "Add and subtract"),
        (h.OUTCOME, "outcome / 0", "Add and subtract"),
        (h.OUTCOME, "print(outcome)", "Add and subtract"),
        (h.OUTCOME, "outcome - outcome", "all zero"),
        (h.OUTCOME, [], "empty"),
        (SPLIT, "outcome_side_lfet", "Did you mean 'outcome_side_left'"),
        (SPLIT, "outcome_side_left_x_pe - outcome_x_pe", "together with"),
        ({"outcome": {"modulators": ["rpe"]}}, "outcome", "no column 'rpe'"),
        ({"outcome": {"modulators": ["duration"]}}, "outcome", "varies in no run"),
        ({"outcome": {"where": "side == 'up'"}}, "outcome", "no run has such an event"),
        ({"outcome": {"duration": -2}}, "outcome", "is negative"),
        ({"outcome": {}, "Outcome": {}}, "outcome", "two regressors"),
    ],
)
def test_problems_in_the_settings(events, kinds, contrast, message):
    events["side"] = np.where(events.index % 2, "left", "Right")
    run = first_level.RunInputs("run-1", events, 2.0, 150)
    (problem,) = first_level.problems(h.settings(kinds, contrasts={"c": contrast}), [run])
    assert message in problem


def test_what_depends_on_a_model_waits_for_it(events):
    kinds = {"return": {"modulators": [{"column": "rpe", "where": "varies"}], "split_by": "kind"}}
    run, signals = first_level.RunInputs("run-1", events, 2.0, 150), ["rpe", "varies", "kind"]
    good = h.settings(kinds, contrasts={"c": "2 * (Return_kind_joint_x_RPE - return) / 3"})
    assert first_level.problems(good, [run], signals) == []
    bad = h.settings(kinds, contrasts={"c": "return_kind_joint_x_rep"})
    assert "no regressor" in first_level.problems(bad, [run], signals)[0]


def test_importing_the_package_stays_light():
    heavy = "{'nilearn', 'numba', 'scipy.stats', 'scipy.signal', 'matplotlib'}"
    code = f"import sys, socialrl.first_level; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_diverged_modulator_is_refused_and_not_scaled_to_zero():
    run = h.run_inputs(np.random.default_rng(0))
    run.events.loc[3, "pe"] = 1e200
    with pytest.raises(UserError, match="has diverged"):
        first_level.make_design([run], h.settings())
