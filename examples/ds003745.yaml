# A trust game with a friend, a stranger and a computer (OpenNeuro ds003745). No learning model:
# the modulator is a column of the events, which have a row per event.
bids: data/ds003745-trust
derivatives: data/ds003745-trust/derivatives/fmriprep
task: trust
results: results/ds003745

exclude:
  runs: [sub-134_run-5, sub-138_run-5]    # their events are unfilled templates

first_level:
  confounds: [motion, acompcor6]
  events:
    choice:
      where: "trial_type in ['choice_friend', 'choice_stranger', 'choice_computer']"
      modulators: [trust_value]
    outcome:
      where: "trial_type not in ['choice_friend', 'choice_stranger', 'choice_computer', 'missed_trial']"
      split_by: trial_type
    miss:
      where: "trial_type == 'missed_trial'"
  contrasts:
    investment: choice_x_trust_value
    friend: outcome_trial_type_outcome_friend_recip - outcome_trial_type_outcome_friend_defect
