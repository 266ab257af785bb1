# The task groups, named after the paper's figures. docs/configuration.md explains every key.
# `short` and `long` are training lengths that each scale's recipe sets; a number works too.
# Every group also gets a baseline, its main task trained alone, unless it says `alone: false`.

experiments:
  3a:
    recipe: arithmetic
    main: {reverse_add: short}
    aux: {no_carry: long, carry_only: long}
    alone: 3d
    circuits: true
  3b: {recipe: arithmetic, main: {reverse_add: short}, aux: {reverse_subtract: long}, alone: 3d, circuits: true}
  3c: {recipe: multiplication, main: {reverse_add: short}, aux: {cot_multiply: long}}

  4a: {recipe: copying, main: {copy: short}, aux: {mqar: long}, alone: 4b, circuits: true}
  4c:
    recipe: strings
    main: {capitalize_reverse: short}
    aux: {capitalize: long, reverse: long}
    alone: 4d
    circuits: true

  6: {recipe: mazes, main: {dfs_trace: short}, aux: {shortest_path: long}, circuits: true}
  7: {recipe: mazes, main: {shortest_path: short}, aux: {dfs_trace: long}, circuits: true}

  # Controls: an unrelated auxiliary task.
  8a: {recipe: arithmetic, main: {reverse_add: short}, aux: {copy_first_op: long}, alone: 3d, circuits: true}
  8b: {recipe: copying, main: {copy: short}, aux: {reverse: long}, alone: 4b, circuits: true}

  # Group 3a at every pair of the recipe's `grid_lengths`.
  10: {like: 3a, recipe: length_grid, sweep: {short: grid_lengths, long: grid_lengths}, alone: false}

  # No position encoding.
  3a_nope: {like: 3a, set: {model.positions: none}}
  3b_nope: {like: 3b, set: {model.positions: none}}
  4a_nope: {like: 4a, set: {model.positions: none}}
  4c_nope: {like: 4c, set: {model.positions: none}}

  # One auxiliary task of the two.
  3a_no_carry: {like: 3a, aux: {no_carry: long}, alone: 3d}
  3a_carry_only: {like: 3a, aux: {carry_only: long}, alone: 3d}
  4c_reverse: {like: 4c, aux: {reverse: long}, alone: 4d}
  4c_capitalize: {like: 4c, aux: {capitalize: long}, alone: 4d}

  # Fine-tuning, from each of the recipe's `pretraining` checkpoints.
  9a: {recipe: finetuning, main: {reverse_add: short}, sweep: {model: pretraining}}
  9b: {recipe: finetuning_mazes, main: {shortest_path: short}, sweep: {model: pretraining}}
  # With no pretraining at all. `laptop`'s steps are too few for that to learn either task.
  9a_untrained: {like: 9a, set: {model.untrained: true}, optional: true}
  9b_untrained: {like: 9b, set: {model.untrained: true}, optional: true}

  # Fine-tuning the released model.
  15a: {like: 3a, recipe: finetuning_arithmetic, alone: 15_alone}
  15b: {like: 3b, recipe: finetuning_arithmetic, alone: 15_alone}
  15c: {like: 8a, recipe: finetuning_arithmetic, alone: 15_alone}
  15d: {like: 4a, recipe: finetuning_strings, alone: 15d_alone}

  # Beyond the paper. Only the scale `followup` has these recipes.
  # When does transfer happen?
  optimizer_4c:
    like: 4c
    recipe: followup_strings
    sweep: {optimizer.weight_decay: [0.02, 0.1, 0.3], optimizer.muon_rate: [0.003, 0.008, 0.02]}
  optimizer_3a:
    like: 3a
    recipe: followup_arithmetic
    sweep: {optimizer.weight_decay: [0.02, 0.3], optimizer.muon_rate: [0.003, 0.008]}
  base_6: {like: 6, recipe: followup_mazes, sweep: {model.rope_base: [30, 500, 10000]}}
  base_7: {like: 7, recipe: followup_mazes, sweep: {model.rope_base: [30, 500, 10000]}}

  # Is it the length, or only other tasks, or fewer examples of the main one?
  length_3a:
    like: 3a
    recipe: followup_arithmetic
    horizon: long
    sweep:
      aux: {short: {no_carry: short, carry_only: short}, long: {no_carry: long, carry_only: long}}
      match_examples: {same_batch: false, same_examples: true}
  length_4a:
    like: 4a
    recipe: followup_strings
    horizon: long
    sweep:
      aux: {short: {mqar: short}, long: {mqar: long}}
      match_examples: {same_batch: false, same_examples: true}
  length_4c:
    like: 4c
    recipe: followup_strings
    horizon: long
    sweep:
      aux: {short: {capitalize: short, reverse: short}, long: {capitalize: long, reverse: long}}
      match_examples: {same_batch: false, same_examples: true}

  # Which task helps which? The first three read forwards, and the last two backwards.
  pairs: {recipe: followup_strings, matrix: [copy, capitalize, mqar, reverse, capitalize_reverse], circuits: true}
