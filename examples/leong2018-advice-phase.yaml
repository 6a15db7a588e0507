# Predicting a stock after advice (Leong & Zaki 2018, Study 3; GitHub ycleong/AdviceTaking).
results: results/leong2018-advice-phase

behavior:
  table: data/leong2018-advice/data/dJoint_gen1.csv
  paradigm: advice
  columns:
    participant_id: SubID
    trial: trial_num
    context: Advisor
    accurate: AdvisorCorrect
    cue: {constant: 0.5}              # no probability is shown
    # Advice is 1 (up) or -1, and the choice 1 (up) or 0.
    followed: {column: [Advice, choice], values: {1_1: 1, -1_0: 1, 1_0: 0, -1_1: 0}}
    rt: {column: rt, units: ms}
  models: [rw_advice, hgf2_advice]
