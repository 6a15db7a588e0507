"""The one loop over trials, behind likelihoods, signals and simulations alike.

It is a template: `compiler.py` compiles a copy for each model, with the names below filled in.
"""

import math
from typing import Any

import numpy as np
from numba import carray

choose: Any = None
learn: Any = None
# The fields of each record. `BEFORE` is the part of `TRIAL` that is known before the choice.
TRIAL: Any = None
BEFORE: Any = None
CELL: Any = None
STATE: Any = None
SIGNALS: Any = None
N_STATE_VALUES = 0

SCORE, RECORD, SIMULATE = 0, 1, 2
# What numba returns when a model's own code raises. A true result is kept just below it.
CRASHED = 0.0


def walk(
    mode: int,
    n: int,
    trials_at: Any,
    cell_of_trial_at: Any,
    cells_at: Any,
    states_at: Any,
    signals_at: Any,
    log_odds_at: Any,
    options_at: Any,
    draws_at: Any,
) -> float:
    """The log-likelihood of `n` trials, or -inf if beliefs become impossible.

    A cell holds the parameters and initial beliefs for one combination of `vary` levels, and a
    chain is a run of trials that share beliefs. Simulation replaces each trial by one of its two
    options, as its uniform draw decides. Scoring keeps only the current trial's signals.
    """
    trials, before = carray(trials_at, n, TRIAL), carray(trials_at, n, BEFORE)
    cell_of_trial, cells = carray(cell_of_trial_at, n, np.int64), carray(cells_at, n, CELL)
    states, signals = carray(states_at, n, STATE), carray(signals_at, n, SIGNALS)
    state_values = carray(states_at, (n, N_STATE_VALUES), np.float64)
    options, draws = carray(options_at, (n, 2), TRIAL), carray(draws_at, n, np.float64)
    log_odds_of_choice = carray(log_odds_at, n, np.float64)
    # log p = min(z, 0) - log(1 + exp(-|z|)). Multiplying the last terms saves a log per trial.
    total, product = 0.0, 1.0
    for t in range(n):
        trial, p = trials[t], cells[cell_of_trial[t]]
        state, out = states[trial.chain], signals[0 if mode == SCORE else t]
        if trial.first:
            for i in range(N_STATE_VALUES):
                state_values[trial.chain, i] = p._initial[i]
        log_odds = choose(p, state, before[t], out)
        if trial.choice >= 0:
            if math.isnan(log_odds) and mode != RECORD:
                return -math.inf
            if mode == SIMULATE:
                trials[t] = options[t, 1 if draws[t] * (1 + math.exp(-log_odds)) < 1 else 0]
            z = log_odds if trial.choice == 1 else -log_odds
            if trial.scored:
                log_odds_of_choice[t] = z
                total += min(z, 0.0)
                product *= 1 + math.exp(-abs(z))
                if product > 1e300:
                    total, product = total - math.log(product), 1.0
        if trial.learns:
            learn(p, state, trial, out)
            for i in range(N_STATE_VALUES):
                if not math.isfinite(state_values[trial.chain, i]):
                    return -math.inf
        if trial.choice >= 0:
            state.last_choice = trial.choice
        out.reached = 1.0
    return total - math.log(product) - 1e-300
