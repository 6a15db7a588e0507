"""Learning for oneself and another: the six models of Christopoulos & King-Casas (2015)."""

from dataclasses import replace

import numpy as np

from socialrl.behavior.model import NUMBER, Model, Paradigm, Parameter, Record, Sign
from socialrl.behavior.models.bandit import outcome_unit
from socialrl.behavior.sessions import Session


def choose(p: Record, state: Record, trial: Record, out: Record) -> float:
    """Softmax over net values (section 4), in which beta is a temperature."""
    return (state.own[1] - state.own[0] + p.gamma * (state.other[1] - state.other[0])) / p.beta


def update_own(state: Record, trial: Record, out: Record, rate: float) -> None:
    out.value_self = state.own[trial.choice]
    out.pe_self = trial.outcome_self - out.value_self
    state.own[trial.choice] += rate * out.pe_self


def update_other(p: Record, state: Record, trial: Record, out: Record, rate: float) -> None:
    """`state.other` is in the other's points; the paper's EV_O is gamma times it."""
    out.reward_other = p.gamma * trial.outcome_other
    out.value_other = p.gamma * state.other[trial.choice]
    out.pe_other = out.reward_other - out.value_other
    out.pe_other_unaligned = trial.outcome_other - state.other[trial.choice]
    state.other[trial.choice] += rate * out.pe_other_unaligned


def learn_separately(p: Record, state: Record, trial: Record, out: Record) -> None:
    update_own(state, trial, out, p.alpha_self)
    update_other(p, state, trial, out, p.alpha_other)


def learn_with_one_rate(p: Record, state: Record, trial: Record, out: Record) -> None:
    update_own(state, trial, out, p.alpha)
    update_other(p, state, trial, out, p.alpha)


def learn_for_self(p: Record, state: Record, trial: Record, out: Record) -> None:
    update_own(state, trial, out, p.alpha_self)


def learn_bundle(p: Record, state: Record, trial: Record, out: Record) -> None:
    out.reward = trial.outcome_self + p.gamma * trial.outcome_other
    out.value = state.own[trial.choice]
    out.pe = out.reward - out.value
    state.own[trial.choice] += p.alpha * out.pe


def _varies(session: Session, column: str) -> np.ndarray:
    """Whether an outcome ranges, in each trial's block, over more than the payoffs' jitter."""
    blocks = session.blocks
    low, high = np.full((2, blocks.max() + 1), np.nan)
    np.fmin.at(low, blocks, session.trials[column])
    np.fmax.at(high, blocks, session.trials[column])
    lowest, highest = session.outcome_range
    return (high - low)[blocks] > (highest - lowest) / 4


def self_varies(session: Session) -> np.ndarray:
    return _varies(session, "outcome_self")


def other_varies(session: Session) -> np.ndarray:
    return _varies(session, "outcome_other")


def block_kind(session: Session) -> np.ndarray:
    kinds = np.array([None, "self", "other", "joint"])
    return kinds[self_varies(session) + 2 * other_varies(session)]


RATE = Parameter(0.3, sd=1.5, bounds=(0, 1))
TEMPERATURE = Parameter(lambda low, high: outcome_unit(low, high) / 4, sd=1.5, bounds=(0, None))
GAMMA = {"gamma": Sign(lambda session: block_kind(session) == "other")}
TWO_RATES = {"alpha_self": RATE, "alpha_other": RATE, "beta": TEMPERATURE}
ONE_RATE = {"alpha": RATE, "beta": TEMPERATURE}

SELF_ONLY = Model(
    "self_only",
    choose,
    learn_for_self,
    {"alpha_self": RATE, "beta": TEMPERATURE},
    state={"own": (0, 0), "other": (0, 0)},
    signals=("pe_self", "value_self"),
    prediction_errors={"pe_self": ("outcome_self", "value_self")},
    response_parameters=("beta",),
    constants={"gamma": 0},
    vary=dict.fromkeys(("alpha", "alpha_self", "alpha_other", "beta"), "block"),
)
MAIN = replace(
    SELF_ONLY,
    name="gamma_sign",
    learn=learn_separately,
    parameters=GAMMA | TWO_RATES,
    signals=(*SELF_ONLY.signals, "pe_other", "pe_other_unaligned", "value_other", "reward_other"),
    prediction_errors={**SELF_ONLY.prediction_errors, "pe_other": ("reward_other", "value_other")},
    constants={},
)

paradigm = Paradigm(
    "self_other",
    response="choice",
    inputs={},
    outcomes={"outcome_self": NUMBER, "outcome_other": NUMBER},
    reset=("block",),
    labels={"block_kind": block_kind, "self_varies": self_varies, "other_varies": other_varies},
    # The main model, then alternatives (i) to (v) of section 5.3.3.
    models=[
        MAIN,
        replace(
            MAIN,
            name="gamma_free",
            parameters={"gamma": Parameter(0, sd=2, bounds=(-1, 1))} | TWO_RATES,
        ),
        replace(MAIN, name="no_gamma", parameters=TWO_RATES, constants={"gamma": 1}),
        replace(
            MAIN,
            name="bundle",
            learn=learn_bundle,
            parameters=GAMMA | ONE_RATE,
            signals=("pe", "value", "reward"),
            prediction_errors={"pe": ("reward", "value")},
        ),
        SELF_ONLY,
        replace(MAIN, name="one_rate", learn=learn_with_one_rate, parameters=GAMMA | ONE_RATE),
    ],
)
