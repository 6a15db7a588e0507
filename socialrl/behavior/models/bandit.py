"""Two-armed bandits: Q-learning, and the models of Kleberg et al. (2023)."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from socialrl.behavior.model import (
    BINARY,
    NUMBER,
    Model,
    Paradigm,
    Parameter,
    Record,
    learn_nothing,
)


def softmax(p: Record, state: Record, trial: Record, out: Record) -> float:
    return p.beta * (state.value[1] - state.value[0])


def compare(state: Record, trial: Record, out: Record, reward: float) -> None:
    out.reward = reward
    out.value_chosen = state.value[trial.choice]
    out.value_unchosen = state.value[1 - trial.choice]
    out.pe = reward - out.value_chosen


def learn_q(p: Record, state: Record, trial: Record, out: Record) -> None:
    """The delta rule (Sutton & Barto 1998)."""
    compare(state, trial, out, trial.outcome)
    state.value[trial.choice] += p.alpha * out.pe


def learn_q_two_rates(p: Record, state: Record, trial: Record, out: Record) -> None:
    compare(state, trial, out, trial.outcome)
    state.value[trial.choice] += (p.alpha_gain if out.pe > 0 else p.alpha_loss) * out.pe


def learn_chosen(p: Record, state: Record, trial: Record, out: Record) -> None:
    """A win is worth 1 - d and a loss -d (Kleberg et al. 2023)."""
    compare(state, trial, out, trial.win - p.d)
    state.value[trial.choice] += p.alpha * out.pe


def learn_both(p: Record, state: Record, trial: Record, out: Record) -> None:
    """The unchosen option learns the opposite reward, so d = 0.5 weighs wins and losses alike."""
    learn_chosen(p, state, trial, out)
    state.value[1 - trial.choice] += p.alpha * (-out.reward - out.value_unchosen)


def learn_as_printed(p: Record, state: Record, trial: Record, out: Record) -> None:
    """The second equation of Kleberg et al. (2023), letter for letter."""
    learn_chosen(p, state, trial, out)
    state.value[1 - trial.choice] += p.alpha * (1 - out.reward - out.value_chosen)


def learn_to_stay_or_shift(p: Record, state: Record, trial: Record, out: Record) -> None:
    state.favoured = trial.choice if trial.win else 1 - trial.choice


def favour(option: float, probability: float) -> float:
    """Log odds that give `option` this probability; even odds while it is -1."""
    return 0.0 if option < 0 else (2 * option - 1) * math.log(probability / (1 - probability))


def choose_with_bias(p: Record, state: Record, trial: Record, out: Record) -> float:
    return favour(1.0, p.bias)


def choose_to_switch(p: Record, state: Record, trial: Record, out: Record) -> float:
    return -favour(state.last_choice, p.p_switch)


def choose_favoured(p: Record, state: Record, trial: Record, out: Record) -> float:
    return favour(state.favoured, 1 - p.lapse / 2)


def outcome_unit(low: float, high: float) -> float:
    """The power of ten nearest to the outcomes' range, so that priors suit points or pennies."""
    return 10.0 ** round(math.log10(high - low or 1))


def neutral_value(low: float, high: float) -> float:
    """Zero where outcomes can be negative, else half of the largest: 0.5 for 0/1 outcomes."""
    return 0.0 if low < 0 else (high or 1) / 2


def check_wins(trials: pd.DataFrame, models: Sequence[Model]) -> list[str]:
    outcomes = pd.to_numeric(trials["outcome"]).dropna()
    learners = (learn_chosen, learn_both, learn_as_printed, learn_to_stay_or_shift)
    need_wins = [model.name for model in models if model.learn in learners]
    if "win" in trials or not need_wins or outcomes.nunique() < 2 or (outcomes > 0).nunique() > 1:
        return []
    return [
        f"Outcomes run from {outcomes.min():g} to {outcomes.max():g}, so their sign does not tell "
        f"wins from losses, which {', '.join(need_wins)} need. Give behavior.columns.win (1 or 0)."
    ]


RATE = Parameter(0.3, sd=1.5, bounds=(0, 1))
UNIT = Parameter(0.5, bounds=(0, 1))
BETA = Parameter(4, bounds=(0, None))
IN_OUTCOME_UNITS = {
    "beta": replace(BETA, median=lambda low, high: 4 / outcome_unit(low, high)),
    "value_0": Parameter(neutral_value, fixed=True),
}
WITH_D = {"alpha": RATE, "beta": BETA, "d": UNIT}
# The printed equation identifies only alpha times beta.
PRINTED_RATE = {"alpha": 0.1}

Q = Model(
    "q",
    softmax,
    learn_q,
    {"alpha": RATE} | IN_OUTCOME_UNITS,
    state={"value": ("value_0", "value_0")},
    response_parameters=("beta",),
    signals=("pe", "reward", "value_chosen", "value_unchosen"),
    prediction_errors={"pe": ("reward", "value_chosen")},
    families={"learning": "learning"},
)
Q_TWO_RATES = replace(
    Q,
    name="q_two_rates",
    learn=learn_q_two_rates,
    parameters={"alpha_gain": RATE, "alpha_loss": RATE} | IN_OUTCOME_UNITS,
)
BOTH_D = replace(Q, name="both_d", learn=learn_both, parameters=WITH_D, state={"value": (0, 0)})
KLEBERG = [
    BOTH_D,
    replace(BOTH_D, name="chosen_d", learn=learn_chosen),
    replace(
        BOTH_D,
        name="printed_d",
        learn=learn_as_printed,
        parameters={"beta": BETA, "d": UNIT},
        constants=PRINTED_RATE,
    ),
    # Without d. The chosen-only model without d is `q`.
    replace(BOTH_D, name="both", parameters={"alpha": RATE, "beta": BETA}, constants={"d": 0.5}),
    replace(
        BOTH_D,
        name="printed",
        learn=learn_as_printed,
        parameters={"beta": BETA},
        constants=PRINTED_RATE | {"d": 0},
    ),
]
BIASED_RANDOM = Model(
    "biased_random",
    choose_with_bias,
    learn_nothing,
    {"bias": UNIT},
    families={"learning": "not_learning"},
)
SWITCHING = replace(
    BIASED_RANDOM, name="switching", choose=choose_to_switch, parameters={"p_switch": UNIT}
)
WIN_STAY_LOSE_SHIFT = replace(
    BIASED_RANDOM,
    name="win_stay_lose_shift",
    choose=choose_favoured,
    learn=learn_to_stay_or_shift,
    parameters={"lapse": RATE},
    state={"favoured": -1},
)

paradigm = Paradigm(
    "bandit",
    response="choice",
    inputs={},
    outcomes={"outcome": NUMBER, "win": BINARY},
    derived={"win": lambda columns: np.heaviside(columns["outcome"], 0)},
    extras={"correct": BINARY},
    check=check_wins,
    models=[Q, Q_TWO_RATES, *KLEBERG, BIASED_RANDOM, SWITCHING, WIN_STAY_LOSE_SHIFT],
)
