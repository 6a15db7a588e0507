# The demo, which plain `snakemake` runs: studies/advice.yaml on simulated data.
# Paths are relative to this file. docs/papers.md lists where this departs from the paper.
bids: ../demo/data/bids
derivatives: ../demo/data/fmriprep
results: ../demo/results
task: advice

behavior:
  paradigm: advice            # all twelve models are fitted and compared
  columns: {accurate: advice_correct, cue: pie, followed: took_advice, rt: response_time}
  use: hgf3_volatility_integrated

behavior_analyses:
  by: sample

first_level:
  smoothing_fwhm: 6
  hrf: spm + derivative + dispersion
  confounds: [motion, retroicor]
  events:
    advice: {onset: onset, duration: duration, modulators: [muhat2], split_by: followed}
    outcome: {onset: outcome_onset, duration: 0, modulators: [epsilon2, epsilon3]}
  contrasts:
    epsilon2: outcome_x_epsilon2
    epsilon3: outcome_x_epsilon3
    fidelity: advice_followed_1_x_muhat2 - advice_followed_0_x_muhat2

group:
  permutations: 5000
  tests:
    mean: {formula: "1", contrasts: [epsilon2, epsilon3]}
    # Each sample by itself, and their conjunction: in the whole brain, then in the small volume.
    replication: {formula: "1", by: sample, contrasts: [epsilon2, epsilon3, fidelity]}
    nuclei: {formula: "1", by: sample, contrasts: [epsilon2, epsilon3], within: [midbrain, basal_forebrain]}
    svo: {formula: svo + sample, term: svo, contrasts: epsilon2}
    comt: {formula: comt + sample, term: comt, contrasts: epsilon2}
    # Met/Met against Val carriers.
    met: {formula: comt + sample, term: comt, coding: recessive, contrasts: epsilon2}
    # Do those who weigh the advice more respond more to the adviser's fidelity when they follow?
    zeta: {formula: zeta + sample, term: zeta, contrasts: fidelity}

rois:
  striatum: striatum
  mpfc: mpfc
  midbrain: midbrain
  septum: septum
  basal_forebrain: basal_forebrain
