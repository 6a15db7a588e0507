"""The analyses that belong to the advice task and to the self/other task."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from socialrl.behavior.analyses.choices import Choices
from socialrl.behavior.analyses.pairwise import EVERYONE
from socialrl.behavior.analyses.statistics import one_sample, paired
from socialrl.behavior.svo import CLASSES

MAX_CUE_STRENGTHS = 10


def samples(table: pd.DataFrame, groups: pd.Series | None) -> Iterator[tuple[object, pd.DataFrame]]:
    """Everyone's rows, then each group's. `table` and `groups` are indexed by participant."""
    yield EVERYONE, table
    if groups is not None:
        yield from table.groupby(table.index.map(groups), observed=True)


def advice_by_cue(choices: Choices, groups: pd.Series | None) -> dict[str, pd.DataFrame]:
    """Advice-taking at each cue strength, and the weakest against the strongest.

    As in Diaconescu et al. (2017), a 75:25 pie has one strength, whichever side is advised.
    """
    strength = np.round(0.5 + np.abs(choices.number("cue") - 0.5), 6)
    if pd.Series(strength).nunique() > MAX_CUE_STRENGTHS:
        strength = np.round(strength * 20) / 20
    ids = np.asarray(choices.arrays.ids)[choices.arrays.person]
    rates = pd.Series(choices.choice).groupby([ids, strength]).mean().unstack()
    if rates.shape[1] < 2:
        return {}
    weakest, strongest = rates.columns[[0, -1]]
    means, tests = [], []
    for group, rows in samples(rates, groups):
        means += [
            {
                "group": group,
                "cue_strength": level,
                "p_followed": x.mean(),
                "se": x.sem(),
                "n": x.count(),
            }
            for level, x in rows.items()
        ]
        test = paired(rows[weakest], rows[strongest])
        tests.append({"group": group, "first": weakest, "second": strongest, **test})
    return {"advice_by_cue": pd.DataFrame(means), "advice_cue_test": pd.DataFrame(tests)}


def _by_class(values: pd.Series, classes: pd.Series, null: float) -> Iterator[dict]:
    present = set(classes.dropna())
    for name in [*(c for c in CLASSES if c in present), *sorted(present - set(CLASSES))]:
        yield {"class": name, **one_sample(values[values.index.map(classes) == name], null)}


def gamma_by_class(gamma: pd.Series, classes: dict[str, pd.Series]) -> pd.DataFrame:
    """Mean gamma against 0 (Christopoulos & King-Casas 2015, Fig. 4a and b).

    A class in which all have the same gamma has no t, so its `p` is that of the sign test.
    """
    return pd.DataFrame(
        {"classified_by": name, **row}
        | ({"p": 2 * 0.5 ** row["n"]} if row["se"] == 0 and row["estimate"] else {})
        for name, members in classes.items()
        for row in _by_class(gamma, members, null=0)
    )


def preference_tests(measures: pd.DataFrame, classes: pd.Series) -> pd.DataFrame:
    """Prosocial choices against a half, as one gains and as one loses (their section 5.4)."""
    return pd.DataFrame(
        {"own_outcome": own, **row}
        for own in ("gain", "loss")
        for row in _by_class(measures[f"p_prosocial_{own}"], classes, null=0.5)
    )
