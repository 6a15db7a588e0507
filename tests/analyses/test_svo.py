import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from socialrl.behavior import svo
from socialrl.config.behavior_analyses import Svo
from socialrl.config.exclude import Exclude
from socialrl.errors import UserError
from socialrl.tables import read_table, write_table


def nearest(pair, degrees):
    return max(pair, key=lambda option: math.cos(math.radians(option.degrees - degrees)))


def most_valued(pair, degrees):
    weights = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return max(pair, key=lambda option: np.dot(weights, option))


def play(degrees, name="sub-01", choose=nearest, **options):
    """`degrees` is one angle, or one for each repeat."""
    pest = svo.Pest(name, **options)
    while pair := pest.next_pair():
        pest.record(choose(pair, np.broadcast_to(degrees, 3)[len(pest.angles)]))
    return pest


@pytest.mark.parametrize("degrees", [-40, 0, 40])
@pytest.mark.parametrize("choose", [nearest, most_valued])
def test_pest_recovers_an_angle(degrees, choose):
    assert play(degrees, choose=choose).angle == pytest.approx(degrees, abs=1)


@given(st.floats(-80, 80), st.integers(0, 1000))
def test_every_repeat_ends_beside_the_angle(degrees, seed):
    pest = play(degrees, seed=seed, choose=most_valued)
    np.testing.assert_allclose(pest.angles, degrees, atol=1.5)


@given(st.randoms(), st.sampled_from([0.1, 1, 5]))
def test_any_choices_come_to_an_end_and_can_be_scored(random, rounding):
    pest = play(0, choose=lambda pair, _: random.choice(pair), rounding=rounding)
    assert len(pest.log()) < 150
    assert svo.score({"pest": pest.log()})["svo"].item() == pytest.approx(pest.angle)


def test_the_side_of_an_option_tells_nothing():
    assert play(30).log()["choice"].mean() == pytest.approx(1.5, abs=0.15)


def test_pest_refuses_misuse():
    pest = svo.Pest("sub-01")
    assert pest.next_pair() == pest.next_pair()
    with pytest.raises(ValueError, match="on offer"):
        pest.record(1)
    with pytest.raises(ValueError, match="not finished"):
        _ = pest.angle


def test_saved_logs_are_scored_and_unreliable_people_excluded(tmp_path):
    logs = pd.concat([play([10, 20, 18], "sub-01").log(), play([-5, 15, 5], "sub-02").log()])
    write_table(logs.sample(frac=1, random_state=0), tmp_path / "pest.tsv")
    scores = svo.score({"pest": read_table(tmp_path / "pest.tsv")})
    np.testing.assert_allclose(scores[["svo", "svo_range"]], [[16, 10], [5, 20]], atol=3)
    [row] = svo.exclusions(scores, Exclude(svo_range_degrees=15)).to_dict("records")
    assert (row["participant_id"], row["threshold"]) == ("sub-02", 15)
    assert row["value"] == scores["svo_range"][1]
    assert svo.exclusions(scores, Exclude()).empty


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda log: log[:-5], "repeat 3 of sub-01 ends on a pair"),
        (lambda log: log[log["repeat"] < 3], "fewer than 3 repeats"),
        (lambda log: pd.concat([log, log[:1]]), "row 0: sub-01 has this repeat and trial twice"),
        (lambda log: log.assign(self_1="x"), "row 0, column 'self_1': 'x' is not a number"),
        (lambda log: log.drop(columns="repeat"), "no column 'repeat'"),
    ],
)
def test_bad_logs(damage, words):
    assert words in svo.problems({"pest": damage(play(0).log())})[0]


def slider(own, other):
    return pd.DataFrame({"participant_id": "a", "item": range(1, 7), "self": own, "other": other})


@pytest.mark.parametrize(
    ("own", "other", "degrees"),
    [
        ([85, 100, 50, 50, 50, 85], [85, 50, 100, 100, 100, 85], 61.39),
        ([85, 85, 85, 85, 100, 100], [15, 15, 85, 15, 50, 50], -16.26),
        ([85, 100, 85, 85, 100, 100], [85, 50, 85, 15, 50, 50], 7.82),
    ],
    ids=["altruist", "competitor", "individualist"],
)
def test_slider_gives_the_angles_of_the_pure_types(own, other, degrees):
    assert svo.score({"slider": slider(own, other)})["svo"].item() == pytest.approx(
        degrees, abs=0.01
    )


def test_slider_refuses_positions_and_missing_items():
    with pytest.raises(UserError, match="not its position"):
        svo.score({"slider": slider(3, 3)})
    with pytest.raises(UserError, match="each of items 1 to 6"):
        svo.score({"slider": slider(85, 85)[:5]})


def test_classes():
    angles = pd.Series([-20, -6, 0, 6, 20, np.nan])  # half an SD is 7.4
    assert svo.classify(angles).str[:4].tolist()[:5] == ["comp", "indi", "indi", "indi", "coop"]
    assert svo.classify(angles, (-5, 22)).str[:4].tolist()[:5] == ["comp"] * 2 + ["indi"] * 3
    assert pd.isna(svo.classify(angles)[5])


def test_one_source_only():
    with pytest.raises(ValidationError, match="only one"):
        Svo(pest="a.tsv", slider="b.tsv")
