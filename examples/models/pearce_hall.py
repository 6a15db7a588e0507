"""A learning rule for the bandit paradigm: surprise raises the learning rate."""

from socialrl.behavior import Model, Parameter


def choose(p, state, trial, out):
    """The log odds of option 1 against option 0."""
    return p.beta * (state.value[1] - state.value[0])


def learn(p, state, trial, out):
    chosen = trial.choice
    out.expected = state.value[chosen]
    out.pe = trial.outcome - out.expected
    out.associability = state.associability[chosen]
    state.value[chosen] += p.kappa * out.associability * out.pe
    state.associability[chosen] += p.eta * (abs(out.pe) - out.associability)


model = Model(
    name="pearce_hall",
    choose=choose,
    learn=learn,
    parameters={
        "kappa": Parameter(median=0.5, sd=1.5, bounds=(0, 1)),
        "eta": Parameter(median=0.3, sd=1.5, bounds=(0, 1)),
        "beta": Parameter(median=4, sd=1, bounds=(0, None)),
    },
    state={"value": [0.5, 0.5], "associability": [1, 1]},
    signals=["pe", "expected", "associability"],
    prediction_errors={"pe": ("outcome", "expected")},
    families={"learning": "learning"},
)
