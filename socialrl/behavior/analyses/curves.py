"""Learning curves: what people chose on each trial, beside what their fitted models choose."""

import numpy as np
import pandas as pd

from socialrl.behavior.analyses.choices import Choices, agree, level_labels
from socialrl.behavior.analyses.pairwise import EVERYONE
from socialrl.behavior.labels import as_labels
from socialrl.behavior.notebook import simulate
from socialrl.seeds import random_stream

KEYS = ["source", "group", "condition", "trial"]


def target(choices: Choices) -> tuple[str, np.ndarray]:
    """What a curve counts: its name, and the option (0 or 1) that counts on each trial."""
    paradigm = choices.paradigm
    if "correct" in choices.trials and "correct" in paradigm.optional_columns:
        return "p_correct", agree(choices.choice, choices.number("correct"))
    if not paradigm.outcome_follows_choice:
        return f"p_{paradigm.response}", np.ones(len(choices.trials))
    better = choices.better_option(next(iter(paradigm.outcomes)))
    if "block_kind" in paradigm.labels:
        for_other = choices.better_option("outcome_other")
        better = np.where(choices.block_kind == "other", for_other, better)
    return "p_better", better


def learning_curves(
    choices: Choices,
    fits: pd.DataFrame,
    model: str,
    groups: pd.Series,
    by: list[str],
    simulations: int,
    seed: int,
) -> pd.DataFrame:
    """The mean and SE over people. `trial` counts from the last reset, within each context."""
    name, option = target(choices)
    scores = {"observed": agree(choices.choice, option)}
    if simulations:
        scores["simulated"] = agree(_simulated(choices, fits, model, simulations, seed), option)

    cell, keys = choices.cells(by)
    condition = np.array(level_labels(keys, by) if by else [EVERYONE] * len(keys))[cell]
    if not by and "block_kind" in choices.paradigm.labels:
        condition = choices.block_kind
    table = pd.DataFrame(scores).assign(
        person=choices.arrays.person,
        group=keys["participant_id"].map(groups).to_numpy()[cell],
        condition=condition,
        trial=lambda rows: rows.groupby(choices.split(choices.arrays.chain, by)).cumcount() + 1,
    )
    people = table.groupby([*KEYS[1:], "person"]).mean().rename_axis(columns="source").stack()
    curves = people.dropna().groupby(KEYS).agg(mean="mean", se="sem", n="count").reset_index()
    curves.insert(0, "measure", name)
    return curves


def _simulated(
    choices: Choices, fits: pd.DataFrame, model: str, simulations: int, seed: int
) -> np.ndarray:
    """How often the fits choose option 1 on each trial that the person answered."""
    behavior, arrays = choices.behavior, choices.arrays
    fits = fits[(fits["model"] == model) & fits["log_likelihood"].notna()]
    fitted = set(zip(fits["participant_id"], level_labels(fits, behavior.fit_by), strict=True))
    cell, keys = choices.cells(behavior.fit_by)
    cells = zip(keys["participant_id"], level_labels(keys, behavior.fit_by), strict=True)
    rows = np.array([key in fitted for key in cells])[cell]

    share = np.where(rows, 0.0, np.nan)
    for repeat in range(simulations if rows.any() else 0):
        own_seed = int(random_stream(seed, "learning curves", repeat).integers(2**63))
        played = simulate(choices.trials[rows], model, fits, own_seed, settings=behavior)
        share[rows] += as_labels(played[choices.paradigm.response]) == arrays.options[rows, 1]
    return choices.where_used(share / simulations)
