"""Impossible values and unsuitable settings are named, with their place."""

import numpy as np
import pandas as pd
import pytest

from socialrl import behavior
from socialrl.config.behavior import Behavior
from socialrl.errors import UserError

COLUMNS = {
    "advice": {"cue": 0.75, "accurate": 1, "followed": [0, 1] * 6},
    "bandit": {"choice": ["A", "B"] * 6, "outcome": [0, 1] * 6, "context": "x"},
    "self_other": {"choice": ["A", "B"] * 6, "outcome_self": 70, "outcome_other": -70, "block": 1},
}


def table(paradigm):
    place = {"participant_id": "sub-01", "source_file": "log.csv", "source_row": np.arange(2, 14)}
    return pd.DataFrame(place | COLUMNS[paradigm]).astype(object)


@pytest.mark.parametrize(
    ("paradigm", "column", "value", "words"),
    [
        ("advice", "cue", 75, "'75' is impossible"),
        ("advice", "cue", None, "an empty cell"),
        ("advice", "accurate", -1, "must be 0 or 1"),
        ("advice", "followed", 2, "must be 0 or 1"),
        ("bandit", "choice", "C", "'C' is a third option beside 'a' and 'b'"),
        ("bandit", "outcome", "win", "must be a number"),
        ("bandit", "outcome", np.inf, "must be a number"),
        ("bandit", "participant_id", None, "is empty"),
        ("bandit", "context", None, "an empty cell"),
        ("self_other", "outcome_other", None, "beside another outcome"),
        ("self_other", "block", None, "an empty cell"),
    ],
)
def test_a_bad_cell_is_named(paradigm, column, value, words):
    trials, settings = table(paradigm), Behavior(paradigm=paradigm)
    assert behavior.problems(trials, settings) == []
    trials.loc[3, column] = value
    (problem,) = behavior.problems(trials, settings)
    assert problem.startswith(f"log.csv, row 5, column '{column}': ")
    assert words in problem
    with pytest.raises(UserError, match="row 5"):
        behavior.fit_models(trials, settings, seed=0)


def test_a_column_is_named_as_in_the_study():
    settings = Behavior(paradigm="advice", columns={"cue": "pie"})
    (problem,) = behavior.problems(table("advice").assign(cue=75), settings)
    assert "column 'pie'" in problem
    assert "12 such rows" in problem


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"paradigm": "bandits"}, "Did you mean 'bandit'"),
        ({"models": ["q_two_rate"]}, "Did you mean 'q_two_rates'"),
        ({"models": ["absent.py"]}, "no such model file"),
        ({"models": []}, "is empty"),
        ({"models": ["q"], "use": "both"}, "behavior.use"),
        ({"parameters": {"alpah": 0.5}}, "Did you mean 'alpha'"),
        ({"parameters": {"alpha": {"median": 2}}}, "between the bounds 0 and 1"),
        ({"parameters": {"alpha": 1.5}}, "between the bounds 0 and 1"),
        ({"vary": {"value_0": "context"}}, "no model has a free"),
        ({"vary": {"alpha": "contxt"}}, "Did you mean 'context'"),
        ({"vary": {"alpha": "frame"}}, "would both be named alpha_a_b"),
        ({"variants": {"q": {"model": "both"}}}, "two models are named 'q'"),
        ({"reset": ["frame"]}, "interleaved"),
    ],
)
def test_bad_settings(settings, words):
    trials = table("bandit").assign(frame=["a b", "a/b"] * 6)
    problems = behavior.problems(trials, Behavior(**{"paradigm": "bandit"} | settings))
    assert words in "\n".join(problems)


def test_wins_must_be_told_where_the_sign_does_not_tell():
    trials, settings = table("bandit").assign(outcome=[0, -1] * 6), Behavior(paradigm="bandit")
    assert "behavior.columns.win" in behavior.problems(trials, settings)[0]
    assert behavior.problems(trials.assign(win=[1, 0] * 6), settings) == []
    assert behavior.problems(trials, Behavior(paradigm="bandit", models=["q"])) == []


def test_parameters_must_be_complete_and_known():
    with pytest.raises(UserError, match="needs a value for beta"):
        behavior.simulate(table("bandit"), "q", {"alpha": 0.5})
    with pytest.raises(UserError, match="needs a value for alpha"):
        behavior.trajectories(table("bandit"), "q", {"beta": 1})
    beliefs = behavior.trajectories(table("bandit"), "q", {"alpha": 0.5})
    assert beliefs["pe"].notna().all()
    assert beliefs["p_choice"].isna().all()
    with pytest.raises(UserError, match="Did you mean 'value_0'"):
        behavior.trajectories(table("bandit"), "q", {"alpha": 0.5, "beta": 1, "value0": 0})


def test_settings_survive_the_trip_to_a_job():
    settings = Behavior(
        paradigm="bandit",
        models="mine.py",
        parameters={"alpha": "0.5", "beta": {"bounds": ["0", None], "sd": "2"}},
        variants={"split": {"model": "q", "vary": {"beta": "Agent"}}},
    )
    assert Behavior.model_validate(settings.model_dump(mode="json")) == settings
