# How large everything is. The scales share every line of code.
# docs/configuration.md explains every key, and docs/method.md gives each value's source.

laptop:
  seeds: 1
  pretrained: false
  test: {examples: 128, checkpoint_examples: 16, circuit_examples: 32}
  recipes:
    arithmetic: &laptop_arithmetic
      short: 8
      long: 16
      model: {width: 32, layers: 12, heads: 2, mlp_width: 32, rope_base: 2e4, init_std: 0.09}
      optimizer: {rate: 0.013, muon_rate: 0.024, weight_decay: 0.1, warmup: 0.07, decay: 0.3}
      steps: 5500
      batch: 48
      checkpoints: 10
    multiplication:
      <<: *laptop_arithmetic
      short: 6
      long: 12
      model: {width: 64, layers: 4, heads: 4, mlp_width: 64, rope_base: 5e3, init_std: 0.06}
      optimizer: &gentler {rate: 0.01, muon_rate: 0.014, weight_decay: 0.1, warmup: 0.07, decay: 0.4}
      steps: 4500
      batch: 24
    length_grid:
      <<: *laptop_arithmetic
      grid_lengths: [4, 8, 16]
      model: {width: 64, layers: 3, heads: 4, mlp_width: 64, init_std: 0.05, rope_base: 1e4}
      optimizer: *gentler
      steps: 3000
      batch: 32
      checkpoints: 1
    strings: &laptop_strings
      short: 8
      long: 16
      reach: 1.5
      model: {width: 64, layers: 3, heads: 2, mlp_width: 64, rope_base: 3e3, init_std: 0.08}
      optimizer: {rate: 0.012, muon_rate: 0.015, weight_decay: 0.08, warmup: 0.07, decay: 0.35}
      steps: 4000
      batch: 32
      checkpoints: 10
    copying:
      <<: *laptop_strings
      model: {width: 64, layers: 2, heads: 2, mlp_width: 128, rope_base: 1e4, init_std: 0.06}
      optimizer: {rate: 0.012, muon_rate: 0.01, weight_decay: 0.05, warmup: 0.05, decay: 0.5}
      steps: 3000
    mazes:
      short: 6
      long: 12
      grid: 4
      model: {width: 48, layers: 4, heads: 3, mlp_width: 48, rope_base: 30, init_std: 0.06}
      optimizer: {rate: 0.01, muon_rate: 0.008, weight_decay: 0.015, warmup: 0.07, decay: 0.6}
      steps: 5000
      batch: 32
      checkpoints: 10
      caveat: the laptop mazes have a RoPE base of 30, which cripples their baselines
    finetuning: &laptop_finetuning
      short: 4
      long: 8
      model: &smol {name: HuggingFaceTB/SmolLM2-135M}
      pretraining:
        untrained: {<<: *smol, untrained: true}
        released: *smol
      optimizer: {rate: 3e-4}
      steps: 400
      batch: 24
      checkpoints: 1
      most_seeds: 1 # a run takes up to 25 minutes
      test: {examples: 64, checkpoint_examples: 16}
    finetuning_mazes: &brief_finetuning
      <<: *laptop_finetuning
      grid: 4
      optimizer: {rate: 6e-4, warmup: 0.05, decay: 0.8}
      steps: 200
      batch: 16
    finetuning_arithmetic: {<<: *brief_finetuning, short: 3, long: 6, steps: 480}
    finetuning_strings: {<<: *brief_finetuning, reach: 1.5, steps: 150}

paper:
  seeds: 5
  pretrained: true
  needs_gpu: true
  test: {examples: 1024, checkpoint_examples: 128, circuit_examples: 256}
  recipes:
    arithmetic: &paper_arithmetic
      short: 16
      long: 32
      model: {width: 384, layers: 6, heads: 6, mlp_width: 1536}
      optimizer: {rate: 1e-3}
      steps: 20000
      batch: 1024
      checkpoints: 20
    multiplication: {<<: *paper_arithmetic, short: 8, long: 16, checkpoints: 10}
    length_grid:
      <<: *paper_arithmetic
      grid_lengths: [4, 8, 16, 32, 64, 128, 256]
      checkpoints: 1
    strings: &paper_strings {<<: *paper_arithmetic, reach: 1.5, steps: 5000, checkpoints: 10}
    copying: *paper_strings
    mazes: {<<: *paper_arithmetic, short: 32, long: 64, grid: 8, batch: 256, checkpoints: 10}
    finetuning: &paper_finetuning
      short: 16
      long: 32
      model: {name: HuggingFaceTB/SmolLM2-360M}
      pretraining:
        160K: &step {name: HuggingFaceTB/SmolLM2-360M-intermediate-checkpoints, revision: step-160000}
        320K: {<<: *step, revision: step-320000}
        640K: {<<: *step, revision: step-640000}
        1280K: {<<: *step, revision: step-1280000}
        2560K: {<<: *step, revision: step-2560000}
      optimizer: {rate: 5e-5}
      steps: 2500
      batch: 128
      checkpoints: 1
    finetuning_mazes: {<<: *paper_finetuning, short: 32, long: 64, grid: 8}
    finetuning_arithmetic: *paper_finetuning
    finetuning_strings: *paper_finetuning

smoke:
  seeds: 1
  pretrained: true
  evidence: false
  test: {examples: 8, checkpoint_examples: 4, circuit_examples: 4}
  recipes:
    arithmetic: &smoke
      short: 2
      long: 4
      grid: 3
      model: {width: 32, layers: 2, heads: 2, mlp_width: 32}
      optimizer: {rate: 0.01, muon_rate: 0.02}
      steps: 20
      batch: 16
      checkpoints: 4
    multiplication: *smoke
    length_grid: {<<: *smoke, grid_lengths: [2, 4]}
    strings: *smoke
    copying: *smoke
    mazes: *smoke
    finetuning: &smoke_finetuning
      <<: *smoke
      model: &stand_in {name: stand-in}
      pretraining:
        untrained: {<<: *stand_in, untrained: true}
        released: *stand_in
      optimizer: {rate: 0.01}
      checkpoints: 1
    finetuning_mazes: *smoke_finetuning
    finetuning_arithmetic: *smoke_finetuning
    finetuning_strings: *smoke_finetuning

workstation:
  seeds: 5
  pretrained: false
  needs_gpu: true
  test: {examples: 1024, checkpoint_examples: 128, circuit_examples: 128}
  recipes:
    arithmetic: &workstation
      short: 16
      long: 32
      model: {width: 384, layers: 6, heads: 6, mlp_width: 1536, rope_base: 1e4}
      optimizer: {rate: 3e-3, muon_rate: 0.02, weight_decay: 0.2, warmup: 0.05, decay: 0.4}
      steps: 2000
      batch: 256
      checkpoints: 10
    multiplication: {<<: *workstation, short: 8, long: 16}
    length_grid: {<<: *workstation, grid_lengths: [4, 8, 16, 32, 64], checkpoints: 1}
    strings: &workstation_strings {<<: *workstation, reach: 1.5}
    copying: *workstation_strings
    mazes: {<<: *workstation, short: 32, long: 64, grid: 8}
    finetuning: *laptop_finetuning
    finetuning_mazes: *brief_finetuning
    finetuning_arithmetic: {<<: *brief_finetuning, short: 3, long: 6, steps: 480}
    finetuning_strings: {<<: *brief_finetuning, reach: 1.5, steps: 150}
