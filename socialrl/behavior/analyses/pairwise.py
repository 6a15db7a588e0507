"""Pairwise tests that follow a mixed model (Kleberg et al. 2023)."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from socialrl.behavior.analyses.mixed import usable_rows
from socialrl.behavior.analyses.statistics import paired, welch

EVERYONE = "all"
COLUMNS = ["effect", "group", "first", "second", "n", "estimate", "se", "t", "df", "p"]


def follow_ups(
    table: pd.DataFrame, outcome: str, between: str | None = None, within: str | None = None
) -> pd.DataFrame:
    """`first` minus `second`, Bonferroni-corrected over the tests that follow the same effect.

    Groups are compared by Welch's t on each person's mean, and conditions by paired t: over
    everyone for the main effect, and within each group for the interaction.
    """
    rows = usable_rows(table, outcome, between, within)
    tests = []
    if between:
        means = rows.groupby([between, "participant_id"], observed=True)[outcome].mean()
        tests += [
            {"effect": between, "group": EVERYONE, "first": a, "second": b, **welch(x, y)}
            for (a, x), (b, y) in combinations(means.groupby(level=0, observed=True), 2)
        ]
    if within:
        cells = rows.groupby(["participant_id", within], observed=True)[outcome].mean().unstack()
        tests += _conditions(cells, within, EVERYONE)
        if between:
            groups = rows.groupby("participant_id")[between].first()
            for group, members in cells.groupby(groups, observed=True):
                tests += _conditions(members, "interaction", group)
    result = pd.DataFrame(tests, columns=[*COLUMNS, "p_bonferroni", "d", "dz"])
    n_tests = result.groupby("effect")["p"].transform("count")
    return result.assign(p_bonferroni=np.minimum(1, result["p"] * n_tests))


def _conditions(cells: pd.DataFrame, effect: str, group: object) -> Iterator[dict]:
    for a, b in combinations(cells.columns, 2):
        yield {"effect": effect, "group": group, "first": a, "second": b} | paired(
            cells[a], cells[b]
        )
