"""Measures and exclusion rules, on trials few enough to count."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from socialrl.behavior import analyses
from socialrl.config.behavior import Behavior
from socialrl.config.exclude import Exclude
from socialrl.errors import UserError

BANDIT = Behavior(paradigm="bandit")
BY_CONDITION = Behavior(paradigm="bandit", fit_by=["condition"])


def trials_of(choices, outcomes=None, who="sub-01", **columns):
    """A character per trial; `-` is a missed one."""
    outcomes = [int(x) for x in outcomes or ("10" * len(choices))[: len(choices)]]
    table = pd.DataFrame({"participant_id": who, "choice": list(choices), "outcome": outcomes})
    table[["choice", "outcome"]] = table[["choice", "outcome"]].mask(table["choice"] == "-")
    return table.assign(**columns)


def stacked(*tables):
    return pd.concat(tables, ignore_index=True)


def test_bandit_measures():
    trials = trials_of("aab-bbaa", "10101100", rt=np.exp([0, 0, 1, np.nan, 1, 2, 2, 1]))
    trials["correct"] = trials["choice"].map({"a": 1, "b": 0})
    [row] = analyses.measures(trials, "bandit").drop(columns="participant_id").to_dict("records")
    # The pairs beside the missed trial do not count: aa, ab, bb, ba and aa are left.
    assert row == pytest.approx(
        {
            "n_trials": 7,
            "p_missed": 1 / 8,
            "p_correct": 4 / 7,
            "p_consistent": 3 / 5,
            "mean_outcome": 4 / 7,
            "p_win_shift": 1 / 3,
            "p_lose_shift": 1 / 2,
            "rt_mu": 1,
            "rt_sigma": np.sqrt(4 / 6),
        }
    )


@pytest.mark.parametrize("column", ["context", "block", "condition"])
def test_a_shift_is_counted_within_one_sequence(column):
    trials = trials_of("abababab", **{column: [1, 2] * 4})
    assert analyses.measures(trials, "bandit")["p_consistent"].item() == 1


def test_a_reset_breaks_the_sequence():
    trials = trials_of("aabbaa", run=[1, 1, 2, 2, 1, 1]).assign(choice=list("aaaabb"))
    settings = Behavior(paradigm="bandit", reset=["run"])
    assert analyses.measures(trials, settings)["p_consistent"].item() == 1


def test_outcomes_that_never_lose_do_not_pass_for_wins():
    trials, only_q = trials_of("abba", "5151"), Behavior(paradigm="bandit", models=["q"])
    assert analyses.measures(trials, only_q)[["p_win_shift", "p_lose_shift"]].isna().all(axis=None)
    told = analyses.measures(trials.assign(win=[1, 0, 1, 0]), "bandit")
    assert told[["p_win_shift", "p_lose_shift"]].to_numpy().tolist() == [[1, 0]]


def test_advice_accuracy():
    trials = pd.DataFrame(
        {"accurate": [1, 0, 0, 1, 1], "followed": [1, 0, 1, np.nan, 1], "cue": 0.6}
    )
    found = analyses.measures(trials.assign(participant_id="sub-01"), "advice")
    assert found[["accuracy", "p_followed"]].to_numpy().tolist() == [[0.75, 0.75]]


@given(st.lists(st.text("ab-", min_size=1, max_size=20), min_size=2, max_size=4))
def test_nobody_depends_on_the_others(sequences):
    people = [trials_of("aab" + s, who=f"sub-{i}") for i, s in enumerate(sequences)]
    interleaved = pd.concat(people[::-1]).sort_index(kind="stable")
    alone = stacked(*(analyses.measures(trials, "bandit") for trials in people))
    pd.testing.assert_frame_equal(analyses.measures(interleaved, "bandit"), alone)


def test_an_unknown_condition():
    with pytest.raises(UserError, match="Did you mean 'condition'"):
        analyses.measures(trials_of("ab", condition=1), "bandit", by="conditon")


def listed(exclusions):
    return [tuple(row) for row in exclusions.astype(object).fillna("").to_numpy()]


def test_missed_responses_exclude_a_person_or_a_block():
    blocks = [1] * 4 + [2] * 4 + [3] * 2
    trials = stacked(
        trials_of("a-b-a-b-ab", who="sub-01", block=blocks),
        trials_of("abab---aab", who="sub-02", block=blocks),
        trials_of("ab--abab-b", who="sub-03", block=blocks),
    )
    rules = Exclude(missed_fraction=0.3, block_missed_fraction=0.5)
    marked, exclusions = analyses.trial_exclusions(trials, rules, BANDIT)
    assert listed(exclusions) == [
        ("sub-01", "participant", "", "missed_fraction", 0.4, 0.3),
        ("sub-02", "block", "2", "block_missed_fraction", 0.75, 0.5),
    ]
    assert np.flatnonzero(marked["excluded"]).tolist() == [*range(10), *range(14, 18)]
    assert analyses.measures(marked, BANDIT)["n_trials"].tolist() == [6, 7]


@pytest.mark.parametrize("behavior", [BANDIT, BY_CONDITION])
def test_one_condition_goes_and_the_other_stays(behavior):
    trials = stacked(
        trials_of("b" * 19 + "a", condition="social", rt=1),
        trials_of("a" * 18 + "bb", condition="money", rt=1),
        trials_of("abab", who="sub-02", condition="social", rt=[0.1, 0.1, 0.15, 1]),
        trials_of("abab", who="sub-02", condition="money", rt=[0.1, 0.1, 0.1, 1]),
    )
    rules = Exclude(same_choice_fraction=0.9, fast_fraction=0.5)
    marked, exclusions = analyses.trial_exclusions(trials, rules, behavior)
    assert listed(exclusions) == [
        ("sub-01", "condition", "social", "same_choice_fraction", 0.95, 0.9),
        ("sub-02", "condition", "money", "fast_fraction", 0.75, 0.5),
    ]
    assert analyses.measures(marked, behavior, "condition")["condition"].tolist() == [
        "money",
        "social",
    ]


def test_without_rules_only_those_with_no_choice_are_listed():
    trials = stacked(
        trials_of("aaab", condition="x"),
        trials_of("----", condition="y"),
        trials_of("----", who="sub-02", condition="x"),
    )
    exclusions = analyses.trial_exclusions(trials, Exclude(), BY_CONDITION)[1]
    assert [row[:4] for row in listed(exclusions)] == [
        ("sub-01", "condition", "y", "no_usable_trials"),
        ("sub-02", "condition", "x", "no_usable_trials"),
        ("sub-02", "participant", "", "no_usable_trials"),
    ]


def test_random_responding_is_the_random_model_beating_every_other():
    evidence = {
        ("sub-01", "X"): [-50, -52, -55],
        ("sub-01", "Y"): [-50, -52, -30],  # wins and stays, loses and shifts: not random
        ("sub-02", "X"): [-50, np.nan, -51],
    }
    models = ["biased_random", "q", "win_stay_lose_shift"]
    fits = pd.DataFrame(
        [(*cell, *fit) for cell, row in evidence.items() for fit in zip(models, row, strict=True)],
        columns=["participant_id", "condition", "model", "log_evidence"],
    )
    assert analyses.fit_exclusions(fits, Exclude(), BY_CONDITION).empty
    exclusions = analyses.fit_exclusions(fits, Exclude(random_responding=True), BY_CONDITION)
    assert listed(exclusions) == [
        ("sub-01", "condition", "x", "random_responding", 2, 0),
        ("sub-02", "condition", "x", "random_responding", 1, 0),
        ("sub-02", "participant", "", "no_usable_trials", 0, 1),
    ]
    trials = stacked(*(trials_of("ab", who=who, condition=level) for who, level in evidence))
    marked, kept = analyses.without(trials, fits, exclusions, BY_CONDITION)
    assert marked["excluded"].tolist() == [True, True, False, False, True, True]
    assert kept["condition"].tolist() == ["Y"] * 3
