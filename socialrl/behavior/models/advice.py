"""Advice taking: the twelve models of Diaconescu et al. (2017), with its equation numbers."""

import math
from dataclasses import replace

from socialrl.behavior.model import (
    BINARY,
    PROBABILITY,
    Model,
    Paradigm,
    Parameter,
    Record,
    learn_nothing,
)


def predict_accuracy(state: Record, out: Record) -> None:
    out.muhat2 = state.mu2
    out.muhat1 = 1 / (1 + math.exp(-state.mu2))


def update_fidelity(state: Record, trial: Record, out: Record, sigmahat2: float) -> None:
    out.delta1 = trial.accurate - out.muhat1  # Eq. 4
    out.sigma2 = sigmahat2 / (1 + sigmahat2 * out.muhat1 * (1 - out.muhat1))  # Eq. 5
    out.epsilon2 = out.sigma2 * out.delta1  # Eq. 3
    out.mu2 = state.mu2 + out.epsilon2
    state.mu2, state.sigma2 = out.mu2, out.sigma2


def learn_hgf3(p: Record, state: Record, trial: Record, out: Record) -> None:
    step_variance = math.exp(p.kappa * state.mu3 + p.omega)
    sigmahat2 = state.sigma2 + step_variance
    update_fidelity(state, trial, out, sigmahat2)
    pihat2 = 1 / sigmahat2
    out.w2 = step_variance * pihat2  # Eq. 9
    out.delta2 = (out.sigma2 + out.epsilon2**2) * pihat2 - 1  # Eq. 7
    gain = p.kappa**2 / 2 * out.w2 * (out.w2 + (2 * out.w2 - 1) * out.delta2)  # Eq. 8 and 10
    precision3 = 1 / (state.sigma3 + p.theta) + gain
    # A negative precision is outside the model, so these parameters are rejected.
    out.sigma3 = 1 / precision3 if precision3 > 0 else math.nan
    out.epsilon3 = out.sigma3 * (p.kappa / 2 * out.w2 * out.delta2)  # Eq. 6
    out.epsilon3_tapas = out.sigma3 * pihat2 * out.delta2  # Eq. 1 and 2
    out.mu3 = state.mu3 + out.epsilon3
    state.mu3, state.sigma3 = out.mu3, out.sigma3


def learn_hgf2(p: Record, state: Record, trial: Record, out: Record) -> None:
    update_fidelity(state, trial, out, state.sigma2 + math.exp(p.omega))


def learn_rw(p: Record, state: Record, trial: Record, out: Record) -> None:
    out.delta1 = trial.accurate - state.value
    out.epsilon2 = p.alpha * out.delta1
    state.value += out.epsilon2


def follow(p: Record, trial: Record, out: Record) -> float:
    """The log odds of following the advice."""
    out.belief = p.zeta * out.muhat1 + (1 - p.zeta) * trial.cue  # Eq. 11
    return p.beta * math.log(out.belief / (1 - out.belief))  # Eq. 12


def choose_hgf2(p: Record, state: Record, trial: Record, out: Record) -> float:
    predict_accuracy(state, out)
    return follow(p, trial, out)


def choose_hgf3(p: Record, state: Record, trial: Record, out: Record) -> float:
    out.muhat3 = state.mu3
    return choose_hgf2(p, state, trial, out)


def choose_by_volatility(p: Record, state: Record, trial: Record, out: Record) -> float:
    return choose_hgf3(p, state, trial, out) * math.exp(-state.mu3)


def choose_rw(p: Record, state: Record, trial: Record, out: Record) -> float:
    out.muhat1 = state.value
    return follow(p, trial, out)


def choose_by_cue(p: Record, state: Record, trial: Record, out: Record) -> float:
    out.belief = trial.cue
    return p.beta * math.log(trial.cue / (1 - trial.cue))


UNIT = Parameter(0.5, bounds=(0, 1))
OMEGA = Parameter(-2, sd=4)
BETA = Parameter(48, bounds=(0, None))
LEVEL_2 = {
    "mu2_0": Parameter(0, fixed=True),
    "sigma2_0": Parameter(1, bounds=(0, None), fixed=True),
}
LEVEL_3 = {
    "mu3_0": Parameter(1, fixed=True),
    "sigma3_0": Parameter(1, bounds=(0, None), fixed=True),
}

RW = Model(
    "rw",
    choose_rw,
    learn_rw,
    {"alpha": UNIT, "value_0": replace(UNIT, fixed=True)},
    state={"value": "value_0"},
    response_parameters=("zeta", "beta"),
    signals=("belief", "muhat1", "delta1", "epsilon2"),
    prediction_errors=dict.fromkeys(("delta1", "epsilon2"), ("accurate", "muhat1")),
)
HGF2 = replace(
    RW,
    name="hgf2",
    choose=choose_hgf2,
    learn=learn_hgf2,
    parameters={"omega": OMEGA} | LEVEL_2,
    state={"mu2": "mu2_0", "sigma2": "sigma2_0"},
    signals=(*RW.signals, "muhat2", "mu2", "sigma2"),
)
HGF3 = replace(
    HGF2,
    name="hgf3",
    choose=choose_hgf3,
    learn=learn_hgf3,
    parameters={"kappa": UNIT, "omega": OMEGA, "theta": UNIT} | LEVEL_2 | LEVEL_3,
    state={**HGF2.state, "mu3": "mu3_0", "sigma3": "sigma3_0"},
    signals=(
        *HGF2.signals,
        "muhat3",
        "mu3",
        "sigma3",
        "w2",
        "delta2",
        "epsilon3",
        "epsilon3_tapas",
    ),
)
HGF3_VOLATILITY = replace(HGF3, name="hgf3_volatility", choose=choose_by_volatility)
CUE_ONLY = Model("cue", choose_by_cue, learn_nothing, {"beta": BETA}, signals=("belief",))


def combine(learner: Model, source: str) -> Model:
    if source == "integrated":
        model = replace(learner, parameters={**learner.parameters, "zeta": UNIT, "beta": BETA})
    elif source == "advice" or learner is HGF3_VOLATILITY:
        parameters = {**learner.parameters, "beta": BETA}
        model = replace(learner, parameters=parameters, constants={"zeta": source == "advice"})
    else:  # What is learned never reaches the choice, so the data say nothing about it.
        model = CUE_ONLY
    families = {"perceptual": learner.name.removesuffix("_volatility"), "source": source}
    return replace(model, name=f"{learner.name}_{source}", families=families)


paradigm = Paradigm(
    "advice",
    response="followed",
    inputs={"cue": PROBABILITY},
    outcomes={"accurate": BINARY},
    binary_response=True,
    outcome_follows_choice=False,
    models=[
        combine(learner, source)
        for learner in (HGF3_VOLATILITY, HGF3, HGF2, RW)
        for source in ("integrated", "advice", "cue")
    ],
)
