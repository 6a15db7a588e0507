# RETROICOR from pulse and breathing (DuPre, Luh & Spreng; OpenNeuro ds000210). The recordings have
# no trigger column, and inherit their sidecar from the participant's folder.
bids: data/physio-ds210
derivatives: data/physio-ds210/derivatives/fmriprep
task: cuedSGT
results: results/ds210

first_level:
  confounds: [motion, retroicor]
  events:
    trial: {onset: onset, duration: duration}
