"""Small studies with planted effects, played by rules that share no code with the models."""

import numpy as np
import pandas as pd

BLOCKS = {
    "a": ((-70, -70), (-70, 70)),
    "b": ((-70, -70), (70, -70)),
    "c": ((-70, -70), (70, 70)),
    "d": ((-70, 70), (70, -70)),
    "e": ((-70, 70), (70, 70)),
    "f": ((70, -70), (70, 70)),
}


def logistic(x):
    return 1 / (1 + np.exp(-x))


def bandit_rows(rng, alpha, beta, n=75):
    values = np.full(2, 0.5)
    for _ in range(n):
        choice = int(rng.random() < logistic(beta * (values[1] - values[0])))
        outcome = float(rng.random() < (1 + choice) / 3)
        values[choice] += alpha * (outcome - values[choice])
        rt = rng.lognormal(-0.5, 0.3)
        yield {"choice": "ab"[choice], "outcome": outcome, "correct": choice, "rt": rt}


def bandit_study(per_group=12):
    """Group `ws` chooses more sharply under social feedback, and only there."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"group": ["td", "ws"] * per_group})
    people.insert(0, "participant_id", [f"sub-{i:03}" for i in people.index])
    trials = [
        {"participant_id": who, "condition": condition, **row}
        for who, group in people.to_numpy()
        for condition in ("Social", "Nonsocial")
        for row in bandit_rows(rng, 0.2, 9 if (group, condition) == ("ws", "Social") else 2)
    ]
    return people, pd.DataFrame(trials)


def self_other_study(angles):
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"participant_id": [f"sub-{i:03}" for i in range(len(angles))]})
    trials = []
    for who, angle in zip(people["participant_id"], angles, strict=True):
        weights = np.array([1, np.sign(angle) * (abs(angle) > 10)])
        for block in rng.permutation(list(BLOCKS)):
            values, allocations = np.zeros(2), rng.permutation(BLOCKS[block])
            for _ in range(30):
                choice = int(rng.random() < logistic((values[1] - values[0]) / 25))
                paid = allocations[choice ^ (rng.random() < 0.2)] + rng.integers(-5, 6, 2)
                values[choice] += 0.3 * (weights @ paid - values[choice])
                trials.append((who, block, "xy"[choice], *paid))
    columns = ["participant_id", "block", "choice", "outcome_self", "outcome_other"]
    return people.assign(svo=angles), pd.DataFrame(trials, columns=columns)


def advice_study(n=24):
    """The advice is mostly right and the pie says little, so weighing the advice pays."""
    rng = np.random.default_rng(0)
    people = pd.DataFrame({"participant_id": [f"sub-{i:03}" for i in range(n)]})
    cue = rng.choice([0.25, 0.35, 0.45, 0.55, 0.65, 0.75], 189)
    accurate = rng.random(189) < 0.8
    trials = []
    for who, zeta in zip(people["participant_id"], np.linspace(0.1, 0.7, n), strict=True):
        followed = rng.random(189) < logistic(12 * (zeta * 0.8 + (1 - zeta) * cue - 0.5))
        columns = {"cue": cue, "accurate": 1 * accurate, "followed": 1 * followed}
        trials.append(pd.DataFrame({"participant_id": who, **columns}))
    return people.assign(sample=[1, 2] * (n // 2)), pd.concat(trials, ignore_index=True)
