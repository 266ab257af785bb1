# snakemake --profile profiles/slurm figures --config scale=paper
# The rules ask for the GPU, memory and time that each run needs; small jobs stay on this machine.
executor: slurm
jobs: 100
local-cores: 2
retries: 8 # a run that was cancelled, preempted or out of time resumes from its checkpoint
latency-wait: 60
# Where your cluster needs them. The partition is for jobs without a GPU; params.yaml takes
# `slurm_gpu_partition` for the others, and `slurm_gres`.
# default-resources:
#   slurm_account: my_account
#   slurm_partition: cpu
