# Prosocial learning in a class (Shawn Rhoads, GitHub shawnrhoads/gu-psyc-347): one PsychoPy export
# per person. The ID is taken from the file's name, since two columns disagree about it.
results: results/rhoads

behavior:
  table: data/rhoads-psychopy-prosocial/{participant_id}_psyc-347-prosocial-learning.csv
  paradigm: bandit
  where: "condition != 'practice'"
  columns:
    choice: {one_hot: [chosen_stim_0, chosen_stim_1]}    # key_resp.keys is the side, not the symbol
    correct: true_accuracy
    rt: key_resp.rt
  reset: [block]
  models: [q, biased_random]
