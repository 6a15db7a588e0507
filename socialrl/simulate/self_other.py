"""Learning what one's choices bring oneself and another (Christopoulos & King-Casas 2015)."""

from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd

from socialrl import behavior
from socialrl.behavior.svo import Pest
from socialrl.simulate.design import Design, Effect, Size, jitter, rarely, with_timing
from socialrl.tables import write_table

# Each block sets two of the four allocations, (self, other), against each other.
BLOCKS = list(combinations(product((-70, 70), repeat=2), 2))


def people(count: int, rng: np.random.Generator) -> pd.DataFrame:
    return pd.DataFrame({"age": rng.integers(19, 45, count), "svo": rng.normal(0, 20, count)})


def play(person: pd.Series, count: int, rng: np.random.Generator) -> pd.DataFrame:
    blocks = []
    for run, block in enumerate(rng.permutation(len(BLOCKS)), start=1):
        allocations = rng.permutation(BLOCKS[block])
        rare = rarely(2, 10, count, rng)
        table = pd.DataFrame({"run": f"run-{run}", "block": block + 1}, range(count))
        for option, pays in (("a", rare), ("b", ~rare)):
            points = allocations[pays.astype(int)] + rng.integers(-5, 6, (count, 2))
            table[[f"outcome_self_{option}", f"outcome_other_{option}"]] = points
        blocks.append(table)
    trials = pd.concat(blocks, ignore_index=True).assign(participant_id=person["participant_id"])
    trials["rt"] = np.minimum(rng.lognormal(-0.1, 0.3, len(trials)), 3).round(3)
    trials = with_timing(
        trials,
        trials["rt"].to_numpy() + 0.5 + jitter(len(trials), rng),
        3 + jitter(len(trials), rng),
    )
    parameters = {
        "gamma": 1 if person["svo"] > 0 else -1,
        "alpha_self": rng.uniform(0.15, 0.45),
        "alpha_other": rng.uniform(0.15, 0.45),
        "beta": rng.lognormal(np.log(22), 0.25),
    }
    return behavior.simulate(trials, "gamma_sign", parameters, seed=int(rng.integers(2**32)))


def effects(person: pd.Series) -> list[Effect]:
    """MPFC responds to what goes against the person's preference, the more the stronger it is."""
    return [
        Effect("striatum", "pe_self", 1.2),
        Effect("mpfc", "pe_other", -0.3 - abs(person["svo"]) / 20),
    ]


def write_pest_log(bids: Path, person: pd.Series, rng: np.random.Generator) -> None:
    name = person["participant_id"]
    pest = Pest(name, seed=int(rng.integers(2**32)))
    while pair := pest.next_pair():
        wish = person["svo"] + rng.normal(0, 1.5)
        pest.record(min(pair, key=lambda allocation: abs(allocation.degrees - wish)))
    write_table(pest.log(), bids / f"{name}/beh/{name}_task-pest_beh.tsv")


DESIGN = Design(
    task="selfother",
    demo=Size(participants=20, trials=30, voxel_mm=5),
    full=Size(participants=72, trials=30, voxel_mm=2),
    people=people,
    play=play,
    columns={
        "onset": "onset",
        "rt": "duration",
        "outcome_onset": "outcome_onset",
        "block": "block",
        "choice": "choice",
        "outcome_self": "outcome_self",
        "outcome_other": "outcome_other",
    },
    effects=effects,
    hidden_traits=("svo",),
    write_extras=write_pest_log,
)
