# What to run. `snakemake --config scale=paper seeds=5` overrides these, and DVC tracks them.
scale: laptop # smoke, laptop, workstation, paper or followup
seeds: null # how many, counting from 43, or a list of them; null is the scale's own number
pretrained: null # whether to fine-tune for Figures 9 and 15; null is the scale's own choice
set: {} # changes to every recipe, such as {optimizer: {rate: 0.003}}
device: auto # or cpu, or cuda
