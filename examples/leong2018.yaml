# Betting for or against three advisers (Leong & Zaki 2018, Study 3; GitHub ycleong/AdviceTaking).
results: results/leong2018

behavior:
  table: data/leong2018-advice/data/dSocial_gen1.csv
  paradigm: bandit
  columns:
    participant_id: SubID
    trial: trial_num
    context: Advisor                  # one belief per adviser
    choice: {column: choice, values: {1: for, 0: against}}
    rt: {column: rt, units: ms}
  # A bet shows what the other would have paid, so both options learn. This is the authors' model.
  models: [both, biased_random]
  use: both
