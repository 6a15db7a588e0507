"""Learning from smiles or from coins, in three groups (Kleberg et al. 2023). No scans."""

import numpy as np
import pandas as pd

from socialrl import behavior
from socialrl.simulate.design import Design, Size, rarely

# Williams syndrome, intellectual disability and typical development, as in the paper.
GROUP_SIZES = {"WS": 25, "ID": 24, "TD": 56}


def people(count: int, rng: np.random.Generator) -> pd.DataFrame:
    everyone = np.repeat(list(GROUP_SIZES), list(GROUP_SIZES.values()))
    groups = everyone[np.arange(count) * len(everyone) // count]
    return pd.DataFrame({"group": groups, "age": rng.integers(8, 52, count)})


def play(person: pd.Series, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """The planted effect: with social feedback, the WS group weighs losses less."""
    typical = person["group"] == "TD"
    alpha = rng.beta(8, 28) if typical else rng.beta(10, 20)
    beta = rng.lognormal(np.log(4), 0.2)
    d = rng.normal(0.68 if typical else 0.85, 0.05)
    rounds = []
    for condition in rng.permutation(["social", "nonsocial"]):
        better, worse = rng.permutation(["blue", "red"])
        reversal = rarely(1, 3, count, rng)
        trials = pd.DataFrame(
            {
                "participant_id": person["participant_id"],
                "condition": condition,
                f"outcome_{better}": (~reversal).astype(int),
                f"outcome_{worse}": reversal.astype(int),
                "rt": rng.lognormal(-0.4 if typical else 0.1, 0.35, count).round(3),
            }
        )
        shift = -0.3 * (person["group"] == "WS" and condition == "social")
        parameters = {"alpha": alpha, "beta": beta, "d": float(np.clip(d + shift, 0.02, 0.98))}
        played = behavior.simulate(trials, "both_d", parameters, seed=int(rng.integers(2**32)))
        rounds.append(played.assign(correct=(played["choice"] == better).astype(int)))
    return pd.concat(rounds, ignore_index=True)


DESIGN = Design(
    task="balloons",
    demo=Size(participants=60, trials=75),
    full=Size(participants=105, trials=75),
    people=people,
    play=play,
    columns={
        "condition": "feedback",
        "choice": "balloon",
        "outcome": "won",
        "correct": "correct",
        "rt": "response_time",
    },
)
