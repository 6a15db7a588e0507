# The programs that `preprocess: ants` calls:
#   micromamba create -n ants -f envs/ants.yaml
channels:
  - conda-forge
dependencies:
  - ants=2.6.5
