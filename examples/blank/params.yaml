# What to run. `snakemake --config seeds=2` overrides these, and DVC tracks them.
scale: small
seeds: null # how many, counting from 43, or a list of them; null is the scale's own number
set: {} # changes to every recipe, such as {optimizer: {rate: 0.003}}
device: auto # or cpu, or cuda
