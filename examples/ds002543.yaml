# Probabilistic selection (Jahfari et al. 2019; OpenNeuro ds002543): BIDS events with a row per trial.
bids: data/ds002543-rl-events
results: results/ds002543

behavior:
  paradigm: bandit
  missed: "Response == 'omission'"    # omissions hold zeros, not n/a
  columns:
    choice: Choice
    outcome: {column: Balance, values: {1: 1, -1: 0}}
    context: {column: Pair, values: {AB: AB, BA: AB, CD: CD, DC: CD, EF: EF, FE: EF}}
    correct: {column: Response, values: {Correct: 1, Incorrect: 0}}
  models: [q, q_two_rates]
  use: q_two_rates                    # the authors' model; values carry across the two runs
  method: ml
