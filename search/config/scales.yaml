# The candidates for one `laptop` recipe. README.md gives the aims.
# Most were dropped after a few seeds, which runs.csv lists.
search:
  seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
  pretrained: false
  test: {examples: 32, checkpoint_examples: 16}
  recipes:
    base:
      short: 8
      long: 16
      reach: 1
      grid: 4
      model: {width: 64, layers: 4, heads: 4, mlp_width: 64, rope_base: 1e4, init_std: 0.06}
      optimizer: {rate: 0.01, muon_rate: 0.008, weight_decay: 0.02, warmup: 0.05, decay: 0.5}
      steps: 4000
      batch: 48
      checkpoints: 10
      most_seeds: 4
    base_once: {like: base, most_seeds: 1}
    base_strings: {like: base_once, steps: 3000}
    base_mazes: {like: base_once, short: 6, long: 12}
    base_multiplication: {like: base_mazes, steps: 3000}

    # Shorter lengths, which leave time for more steps.
    short: {like: base, short: 6, long: 12, steps: 5000, most_seeds: 2}
    short_once: {like: short, most_seeds: 1}
    short_slow: {like: short, optimizer: {muon_rate: 0.004}}
    short_deep: {like: short, model: {width: 48, layers: 6, heads: 3, mlp_width: 48}}
    short_decayed: {like: short_once, optimizer: {weight_decay: 0.08}}
    short_rope: {like: short, model: {rope_base: 1e5}}
    short_narrow:
      like: short
      model: {width: 32, layers: 10, heads: 2, mlp_width: 32, init_std: 0.09}
      optimizer: {muon_rate: 0.012, weight_decay: 0.05}
      steps: 6000
    short_two_heads: {like: short, model: {heads: 2}}
    short_shrunk: {like: short, optimizer: {muon_rate: 0.006, weight_decay: 0.3}}

    # Lengths 8 and 12; then a lower AdamW rate and a longer decay, which learn sooner.
    near: {like: base, long: 12, steps: 5000}
    calm: {like: near, optimizer: {rate: 0.004, decay: 0.7}, most_seeds: 10}
    calm_multiplication: {like: calm, short: 6, steps: 3000}
    calm_grid: {like: calm, steps: 4000, grid_lengths: [4, 8, 16]}
    calm_strings: {like: calm, long: 16, steps: 2500}
    calm_mazes: {like: calm, short: 6, steps: 4000}
    calm_slow: {like: calm, optimizer: {muon_rate: 0.005}}

    # Subtraction without positions can stay on its plateau. Each of these tries one way out.
    steady: {like: calm, optimizer: {muon_rate: 0.006}, steps: 6500}
    shorter: {like: steady, short: 6, long: 10, steps: 6000}
    large_batch: {like: calm, steps: 3200, batch: 96}
    wide_mlp: {like: steady, model: {mlp_width: 128}, steps: 4800}
    small_start: {like: steady, model: {init_std: 0.02}, optimizer: {rate: 0.002}, steps: 5500}

    # The two ways out that cost nothing, together.
    quiet: {like: small_start, short: 6, long: 10, steps: 6000}
    quiet_multiplication: {like: quiet, steps: 3500}
    quiet_grid: {like: quiet, steps: 4000, grid_lengths: [4, 8, 16]}
    quiet_strings: {like: quiet, short: 8, long: 16, steps: 2500}
    quiet_mazes: {like: quiet, long: 12, steps: 3000}

    # Less noise at lengths 8 and 12, since 6 and 10 hardly transfer.
    slow: {like: calm, optimizer: {muon_rate: 0.003}, steps: 5500}
    slow_multiplication: {like: slow, short: 6, steps: 3500}
    slow_grid: {like: slow, steps: 4000, grid_lengths: [4, 8, 16]}
    slow_strings: {like: slow, long: 16, steps: 2500}
    slow_mazes: {like: slow, short: 6, steps: 4000}
    slow_mazes_brief: {like: slow_mazes, steps: 3500}

    # `slow` learns 3b_nope on every seed, and just misses the aim for 3a.
    middle: {like: slow, optimizer: {muon_rate: 0.004}}
