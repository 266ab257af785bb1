# Snakemake loads this on every call, and its keys override those of --profile.
rerun-triggers: [mtime] # keys and records decide what is stale, also on a fresh clone
keep-going: true # one failed run doesn't stop the others
# After `kill -9` the same command must carry on. The study and each run have locks of ours.
nolock: true
rerun-incomplete: true
scheduler: greedy
# All but `source-cache`, which would need a home folder that can be written to.
shared-fs-usage: [persistence, input-output, software-deployment, software-deployment-cache, sources, storage-local-copies]
quiet: [rules, host] # leaves the progress lines readable; errors are still shown
