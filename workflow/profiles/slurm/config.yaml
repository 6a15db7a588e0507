# Give your account and partition here or on the command line:
#   --default-resources slurm_account=ACCOUNT slurm_partition=PARTITION
# On a cluster without accounting (sacct), add: --slurm-no-account --slurm-status-command squeue
executor: slurm
jobs: 100
cores: 8                # the most threads that one job gets
local-cores: 1
retries: 2              # each with more memory and time
latency-wait: 60
