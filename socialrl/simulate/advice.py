"""Taking advice from someone whose intentions change (Diaconescu et al. 2017)."""

import numpy as np
import pandas as pd

from socialrl import behavior
from socialrl.behavior.trialwise import ImpossibleBeliefs
from socialrl.simulate.design import Design, Effect, Size, jitter, shuffled, with_timing

# The adviser's chance of being right, in stretches of equal length: stable, then volatile.
FIDELITY = [0.85, 0.85, 0.85, 0.2, 0.8, 0.2, 0.8, 0.15, 0.85, 0.85]
CUES = [0.25, 0.35, 0.45, 0.55, 0.65, 0.75]


def people(count: int, rng: np.random.Generator) -> pd.DataFrame:
    sizes = {"first": count // 2, "second": count - count // 2}
    if count == 82:
        sizes = {"first": 35, "second": 47}
    genotypes = ["Met/Met", "Val/Met", "Val/Val", "Val/Met"]
    return pd.DataFrame(
        {
            "sample": np.repeat(list(sizes), list(sizes.values())),
            "age": rng.integers(19, 31, count),
            "svo": rng.normal(10, 20, count).round(1),
            "comt": np.concatenate([shuffled(genotypes, n, rng) for n in sizes.values()]),
        }
    )


def play(person: pd.Series, count: int, rng: np.random.Generator) -> pd.DataFrame:
    position = np.arange(count) / count
    fidelity = np.array(FIDELITY)[(position * len(FIDELITY)).astype(int)]
    trials = pd.DataFrame(
        {
            "participant_id": person["participant_id"],
            "run": np.where(position < 0.56, "run-1", "run-2"),
            "accurate": (rng.random(count) < fidelity).astype(int),
            "cue": shuffled(CUES, count, rng),
            "duration": 2.0,
            "rt": rng.lognormal(0, 0.25, count).round(3),
        }
    )
    # The paper's 189 trials filled 1,320 scans. A shorter task also has shorter pauses.
    pause = 5.0 if count >= 189 else 0.0
    trials = with_timing(
        trials, 3 + pause + jitter(count, rng), 2.5 + 0.9 * pause + jitter(count, rng)
    )
    played = _with_choices(trials, rng)
    missed = rng.random(count) < 0.015
    played.loc[missed, ["followed", "rt"]] = np.nan
    return played


def _with_choices(trials: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Parameters lie around the paper's Tables 1D and 2D."""
    while True:
        parameters = {
            "kappa": rng.uniform(0.3, 0.65),
            "omega": rng.normal(-2.4, 0.8),
            "theta": rng.uniform(0.25, 0.55),
            "zeta": rng.uniform(0.25, 0.7),
            "beta": rng.lognormal(np.log(14), 0.3),
        }
        try:
            return behavior.simulate(
                trials, "hgf3_volatility_integrated", parameters, seed=int(rng.integers(2**32))
            )
        except ImpossibleBeliefs:  # These reach a negative precision on these trials.
            continue


def effects(person: pd.Series) -> list[Effect]:
    return [
        Effect("midbrain", "epsilon2", -1.5),
        Effect("septum", "epsilon3", 2.0),
        Effect("striatum", "epsilon2", 2.4 if person["comt"] == "Met/Met" else 0.9),
        Effect("mpfc", "epsilon2", (person["svo"] - 10) / 20),
    ]


DESIGN = Design(
    task="advice",
    demo=Size(participants=24, trials=100),
    full=Size(participants=82, trials=189, voxel_mm=2),
    people=people,
    play=play,
    columns={
        "onset": "onset",
        "duration": "duration",
        "outcome_onset": "outcome_onset",
        "rt": "response_time",
        "cue": "pie",
        "accurate": "advice_correct",
        "followed": "took_advice",
    },
    effects=effects,
)
