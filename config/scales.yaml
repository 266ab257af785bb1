# How large everything is. The scales share every line of code.
# `like` starts from an earlier recipe: one of this scale, or `scale.recipe`.
# docs/configuration.md explains every key, and docs/method.md gives each value's source.

laptop:
  seeds: 1
  pretrained: false
  test: {examples: 128, checkpoint_examples: 16, circuit_examples: 32}
  recipes:
    arithmetic: # search/README.md says how it was chosen
      short: 8
      long: 12
      model: {width: 64, layers: 4, heads: 4, mlp_width: 64, rope_base: 1e4, init_std: 0.06}
      optimizer: {rate: 0.004, muon_rate: 0.003, weight_decay: 0.02, warmup: 0.05, decay: 0.7}
      steps: 5500
      batch: 48
      checkpoints: 10
    multiplication: {like: arithmetic, short: 6, steps: 3500}
    length_grid: {like: arithmetic, grid_lengths: [4, 8, 16], steps: 4000, checkpoints: 1}
    strings: {like: arithmetic, long: 16, reach: 1.5, steps: 2500}
    copying: {like: strings}
    mazes: {like: arithmetic, short: 6, grid: 4, steps: 4000}
    finetuning:
      short: 4
      long: 8
      model: {name: HuggingFaceTB/SmolLM2-135M}
      pretraining:
        earlier: {name: HuggingFaceTB/SmolLM-135M} # the same shape, after 600B tokens
        released: {name: HuggingFaceTB/SmolLM2-135M} # after 2T
      optimizer: {rate: 3e-4}
      steps: 400
      batch: 24
      checkpoints: 1
      most_seeds: 3 # a run takes about half an hour
      test: {examples: 64, checkpoint_examples: 16}
    finetuning_mazes:
      like: finetuning
      grid: 4
      optimizer: {rate: 6e-4, warmup: 0.05, decay: 0.8}
      steps: 200
      batch: 16
    finetuning_arithmetic: {like: finetuning_mazes, short: 3, long: 6, steps: 720}
    finetuning_strings: {like: finetuning_mazes, reach: 1.5, steps: 150}

workstation:
  seeds: 5
  pretrained: false
  needs_gpu: true
  test: {examples: 1024, checkpoint_examples: 128, circuit_examples: 128}
  recipes:
    arithmetic:
      short: 16
      long: 32
      model: {width: 384, layers: 6, heads: 6, mlp_width: 1536, rope_base: 1e4}
      optimizer: {rate: 3e-3, muon_rate: 0.02, weight_decay: 0.2, warmup: 0.05, decay: 0.4}
      steps: 2000
      batch: 256
      checkpoints: 10
    multiplication: {like: arithmetic, short: 8, long: 16}
    length_grid: {like: arithmetic, grid_lengths: [4, 8, 16, 32, 64], checkpoints: 1}
    strings: {like: arithmetic, reach: 1.5}
    copying: {like: strings}
    mazes: {like: arithmetic, short: 32, long: 64, grid: 8}
    finetuning: {like: laptop.finetuning}
    finetuning_mazes: {like: laptop.finetuning_mazes}
    finetuning_arithmetic: {like: laptop.finetuning_arithmetic}
    finetuning_strings: {like: laptop.finetuning_strings}

paper:
  seeds: 5
  pretrained: true
  needs_gpu: true
  test: {examples: 1024, checkpoint_examples: 128, circuit_examples: 256}
  recipes:
    arithmetic:
      short: 16
      long: 32
      model: {width: 384, layers: 6, heads: 6, mlp_width: 1536}
      optimizer: {rate: 1e-3}
      steps: 20000
      batch: 1024
      checkpoints: 20
    multiplication: {like: arithmetic, short: 8, long: 16, checkpoints: 10}
    length_grid: {like: arithmetic, grid_lengths: [4, 8, 16, 32, 64, 128, 256], checkpoints: 1}
    strings: {like: arithmetic, reach: 1.5, steps: 5000, checkpoints: 10}
    copying: {like: strings}
    mazes: {like: arithmetic, short: 32, long: 64, grid: 8, batch: 256, checkpoints: 10}
    finetuning:
      short: 16
      long: 32
      model: {name: HuggingFaceTB/SmolLM2-360M}
      pretraining:
        160K: {name: HuggingFaceTB/SmolLM2-360M-intermediate-checkpoints, revision: step-160000}
        320K: {name: HuggingFaceTB/SmolLM2-360M-intermediate-checkpoints, revision: step-320000}
        640K: {name: HuggingFaceTB/SmolLM2-360M-intermediate-checkpoints, revision: step-640000}
        1280K: {name: HuggingFaceTB/SmolLM2-360M-intermediate-checkpoints, revision: step-1280000}
        2560K: {name: HuggingFaceTB/SmolLM2-360M-intermediate-checkpoints, revision: step-2560000}
      optimizer: {rate: 5e-5}
      steps: 2500
      batch: 128
      checkpoints: 1
    finetuning_mazes: {like: finetuning, short: 32, long: 64, grid: 8}
    finetuning_arithmetic: {like: finetuning}
    finetuning_strings: {like: finetuning}

# Our questions beyond the paper.
followup:
  seeds: 5
  pretrained: false
  test: {examples: 128, checkpoint_examples: 16, circuit_examples: 32}
  recipes:
    followup_arithmetic: {like: laptop.arithmetic, checkpoints: 1}
    followup_strings: {like: laptop.strings, checkpoints: 1}
    followup_mazes: {like: laptop.mazes, checkpoints: 1}

smoke:
  seeds: 1
  pretrained: true
  evidence: false
  test: {examples: 8, checkpoint_examples: 4, circuit_examples: 4}
  recipes:
    arithmetic:
      short: 2
      long: 4
      grid: 3
      model: {width: 32, layers: 2, heads: 2, mlp_width: 32}
      optimizer: {rate: 0.01, muon_rate: 0.02}
      steps: 20
      batch: 16
      checkpoints: 4
    multiplication: {like: arithmetic}
    length_grid: {like: arithmetic, grid_lengths: [2, 4]}
    strings: {like: arithmetic}
    copying: {like: arithmetic}
    mazes: {like: arithmetic}
    finetuning:
      like: arithmetic
      model: {name: stand-in}
      pretraining:
        earlier: {name: stand-in, untrained: true}
        released: {name: stand-in}
      optimizer: {muon_rate: null}
      checkpoints: 1
    finetuning_mazes: {like: finetuning}
    finetuning_arithmetic: {like: finetuning}
    finetuning_strings: {like: finetuning}
