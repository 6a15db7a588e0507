"""What the page and the findings say of the leading model, given its recovery."""

import pandas as pd
import pytest

from socialrl import results
from socialrl.jobs.workspace import Workspace
from socialrl.report.blocks import Text
from socialrl.report.stored import Stored
from socialrl.report.trust import cautions, recovery

# Per simulated model: the share of its players that `a` fits best, and the group's winner.
FOUND, LOST = (0.8, "a"), (0.0, "b")


@pytest.mark.parametrize(
    ("players", "tones", "caution"),
    [
        ({"a": FOUND, "b": LOST}, ["fine"], ""),
        ({"a": LOST, "b": LOST}, ["look"], "its own simulated players are taken for b"),
        ({"a": (0.2, "a"), "b": LOST}, ["look"], "b fits more of its simulated players best"),
        ({"b": LOST}, ["look"], "it could not be simulated"),
        ({"a": FOUND, "b": FOUND}, ["look"], "it also wins on data simulated from b"),
        ({"a": LOST, "b": FOUND}, ["look", "look"], "taken for b; it also wins"),
    ],
)
def test_the_leader_is_fine_only_if_it_wins_on_its_own_data_alone(
    tmp_path, players, tones, caution
):
    rows = [
        (simulated, fitted, share if fitted == "a" else 1 - share, fitted == winner)
        for simulated, (share, winner) in players.items()
        for fitted in "ab"
    ]
    columns = ["simulated", "fitted", "p_fitted_given_simulated", "wins_group"]
    table = pd.DataFrame(rows, columns=columns).assign(p_simulated_given_fitted=0.5, n=5)
    about = {"Winner": "a", "WinsOnDataOf": ["b"] * (players["b"] == FOUND), "Omissions": []}
    Workspace(*[tmp_path] * 3, 1, True).write(results.MODEL_RECOVERY, table, **about)

    stored = Stored(tmp_path)
    texts = [block for block in recovery.models_section(stored).blocks if isinstance(block, Text)]
    assert [text.tone for text in texts] == [*tones, None]
    assert "group comparison" in texts[-1].text
    assert caution in cautions.of_winner(stored)
    assert bool(caution) == bool(cautions.of_winner(stored))
