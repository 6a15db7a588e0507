# Kleberg et al. (2023): learning from social and non-social feedback in three groups. No scans.
# Paths are relative to this file. docs/papers.md lists where this departs from the paper.
participants: data/bids/participants.tsv
results: results

exclude:                      # each applies to one condition of a person
  same_choice_fraction: 0.9
  random_responding: true
  fast_fraction: 0.5

behavior:
  paradigm: bandit
  table: data/bids/sub-*/beh/{participant_id}_task-balloons_beh.tsv
  columns: {condition: feedback, choice: balloon, outcome: won, rt: response_time}
  models: [both_d, chosen_d, printed_d, both, q, printed, biased_random, switching, win_stay_lose_shift]
  use: both_d
  method: two_stage
  fit_by: [condition]

behavior_analyses:
  between: group
  within: condition
