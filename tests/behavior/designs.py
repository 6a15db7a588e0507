"""Small versions of the three tasks, before anyone has played them."""

import numpy as np
import pandas as pd

# The two allocations (self, other) of each block, in Christopoulos & King-Casas 2015.
ALLOCATIONS = [
    ((-70, -70), (-70, 70)),
    ((-70, -70), (70, -70)),
    ((-70, -70), (70, 70)),
    ((-70, 70), (70, -70)),
    ((-70, 70), (70, 70)),
    ((70, -70), (70, 70)),
]


def ids(people):
    return [f"sub-{i + 1:02}" for i in range(people)]


def reference_players(reference):
    players = pd.read_csv(reference / "hgf" / "players.tsv", sep="\t")
    return players.rename(columns={"player": "participant_id", "u": "accurate", "y": "followed"})


def bandit_design(people, n=100, seed=0):
    """The better option changes every 25 trials."""
    rng = np.random.default_rng(seed)
    p_a = np.tile(np.where(np.arange(n) // 25 % 2, 0.2, 0.8), people)
    wins = (rng.random(people * n) < p_a).astype(int)
    columns = {"outcome_a": wins, "outcome_b": 1 - wins}
    return pd.DataFrame({"participant_id": np.repeat(ids(people), n), **columns})


def self_other_design(people, seed=0):
    """Blocks are numbered by position, and come in another order for each person."""
    rng = np.random.default_rng(seed)
    blocks = []
    for person in ids(people):
        for position, kind in enumerate(rng.permutation(6)):
            rare = np.concatenate([rng.permutation(10) < 2 for _ in range(3)]).astype(int)
            block = {"participant_id": person, "block": position + 1, "allocation": kind}
            for option, which in (("a", rare), ("b", 1 - rare)):
                paid = np.array(ALLOCATIONS[kind])[which] + rng.integers(-5, 6, (30, 2))
                block[f"outcome_self_{option}"], block[f"outcome_other_{option}"] = paid.T
            blocks.append(pd.DataFrame(block))
    return pd.concat(blocks, ignore_index=True)
