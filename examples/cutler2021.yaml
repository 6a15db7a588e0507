# Learning for oneself, another and no one (Cutler et al. 2021): one CSV for everyone.
# The data are in the GitHub repository SDN-lab/Analysis_PL_ageing.
results: results/cutler2021

exclude:
  participants: [201]                 # two sets of 144 trials have this ID

behavior:
  table: data/cutler2021-prosocial/Task_data_trial_by_trial.csv
  paradigm: bandit
  columns:
    participant_id: ID
    trial: [agent, block, trialno]
    condition: {column: agent, values: {1: self, 2: other, 3: no_one}}
    block: [agent, block]             # blocks are numbered within each recipient
    correct: choice                   # 1 is the better symbol
    rt: {column: RT, units: ms}
  reset: [block]
  models: [q]
  variants:
    q_per_recipient: {model: q, vary: {alpha: condition}}

behavior_analyses:
  between: group                      # constant within a person, so no participants.tsv is needed
  within: condition
