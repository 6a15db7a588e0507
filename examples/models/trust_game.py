"""A paradigm of one's own: keep a stake, or invest it with a partner who may share the gain."""

from socialrl.behavior import BINARY, NUMBER, Model, Paradigm, Parameter


def choose(p, state, trial, out):
    """The log odds of investing. A partner who shares returns 1.5 times the stake."""
    out.trust = state.trust
    return p.beta * trial.stake * (1.5 * state.trust - 1)


def learn(p, state, trial, out):
    out.pe = trial.shared - state.trust
    state.trust += p.alpha * out.pe


paradigm = Paradigm(
    name="trust_game",
    response="invested",
    binary_response=True,
    inputs={"stake": NUMBER},
    outcomes={"shared": BINARY},
    outcome_follows_choice=False,  # The partner's decision is shown either way.
    models=[
        Model(
            name="delta_rule",
            choose=choose,
            learn=learn,
            parameters={
                "alpha": Parameter(median=0.3, sd=1.5, bounds=(0, 1)),
                "beta": Parameter(median=1, sd=1, bounds=(0, None)),
            },
            state={"trust": 0.5},
            signals=["trust", "pe"],
        )
    ],
)
