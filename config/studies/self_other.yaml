# Christopoulos & King-Casas (2015): learning what one's choices bring oneself and another.
# Paths are relative to this file. docs/papers.md lists where this departs from the paper.
bids: data/bids
derivatives: data/fmriprep
results: results
task: selfother

svo:
  pest: data/bids/sub-*/beh/sub-*_task-pest_beh.tsv

exclude:
  svo_range_degrees: 15
  missed_fraction: 0.35
  block_missed_fraction: 0.5

behavior:
  paradigm: self_other        # the paper's model and its five alternatives
  columns: {rt: duration}
  use: gamma_sign

first_level:
  hrf: spm
  confounds: [motion]
  events:
    choice: {onset: onset, duration: duration}
    outcome:
      onset: outcome_onset
      duration: 0
      split_by: block
      modulators:
        - {column: pe_self, where: self_varies}
        - {column: pe_other, where: other_varies}
  contrasts:
    # One slope over the four blocks in which that outcome varies.
    pe_self: outcome_x_pe_self
    pe_other: outcome_x_pe_other
    # MPFC falls with pe_other. With that sign, a double dissociation would cancel in the ANOVA.
    incongruent_other: -outcome_x_pe_other
    # Block by block, numbered as in the paper's section 3.
    pe_self_2: outcome_block_2_x_pe_self
    pe_self_5: outcome_block_5_x_pe_self
    pe_other_1: outcome_block_1_x_pe_other
    pe_other_6: outcome_block_6_x_pe_other
    # In blocks 3 and 4 both vary together, so each identifies only their sum or their difference.
    self_plus_other: joint_sum(outcome_x_pe_self, outcome_x_pe_other)
    self_minus_other: joint_difference(outcome_x_pe_self, outcome_x_pe_other)

group:
  tests:
    mean: {formula: "1", contrasts: [pe_self, pe_other]}
    blocks:
      contrasts: [pe_self_2, pe_self_5, pe_other_1, pe_other_6, self_plus_other, self_minus_other]
      within: [striatum, mpfc]
    svo: {formula: svo, contrasts: pe_other}

rois:
  striatum: striatum
  mpfc: mpfc

roi_analyses:
  anova:
    region_by_error: {rois: [striatum, mpfc], contrasts: [pe_self, incongruent_other]}
  time_courses:
    pe_other: {event: outcome, signal: pe_other, rois: mpfc, align_by: gamma, trait: svo, classes: svo_class}
