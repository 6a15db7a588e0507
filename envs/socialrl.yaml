# socialrl in a conda environment, for clusters that have no recent Python. From the checkout:
#   conda env create --file envs/socialrl.yaml
name: socialrl
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - ..
