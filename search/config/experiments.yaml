# Every arm of the paper's comparisons, each with the candidates that it was tried on.
# A baseline is here to show that it learns its task. No choice rests on how far it generalizes.
experiments:
  3a:
    recipe: base
    main: {reverse_add: short}
    aux: {no_carry: long, carry_only: long}
    alone: false
    sweep:
      recipe:
        [base, short, short_slow, short_deep, short_decayed, short_rope, short_narrow, short_two_heads,
         short_shrunk, near, calm, calm_slow, large_batch, quiet, middle, slow]
  3b: {like: 3a, aux: {reverse_subtract: long}, alone: false, sweep: {recipe: [short_once, calm, slow]}}
  3c:
    like: 3a
    aux: {cot_multiply: long}
    alone: false
    sweep: {recipe: [base_multiplication, calm_multiplication, quiet_multiplication, slow_multiplication]}
  3d: {like: 3a, aux: {}, sweep: {recipe: [slow, slow_multiplication]}}
  8a: {like: 3a, aux: {copy_first_op: long}, alone: false, sweep: {recipe: [slow]}}
  3a_no_carry: {like: 3a, aux: {no_carry: long}, alone: false, sweep: {recipe: [slow]}}
  3a_carry_only: {like: 3a, aux: {carry_only: long}, alone: false, sweep: {recipe: [slow]}}
  3a_nope: {like: 3a, set: {model.positions: none}, alone: false, sweep: {recipe: [calm, slow]}}
  3b_nope:
    like: 3b
    set: {model.positions: none}
    alone: false
    sweep:
      recipe:
        [base_once, short_once, short_slow, short_deep, short_decayed, calm, calm_slow, steady, shorter,
         large_batch, wide_mlp, small_start, quiet, middle, slow]
  10_base: {like: 3a, recipe: base_once, alone: false, sweep: {short: [16], long: [4, 16]}}
  10_calm: {like: 3a, recipe: calm_grid, alone: false, sweep: {short: [16], long: [16]}}
  10_quiet: {like: 3a, recipe: quiet_grid, alone: false, sweep: {short: [16], long: [16]}}
  10_slow: {like: 3a, recipe: slow_grid, alone: false, sweep: {short: grid_lengths, long: grid_lengths}}

  4a: {recipe: base, main: {copy: short}, aux: {mqar: long}, alone: false, sweep: {recipe: [base_strings, calm_strings, slow_strings]}}
  4b: {like: 4a, aux: {}, sweep: {recipe: [slow_strings]}}
  8b: {like: 4a, aux: {reverse: long}, alone: false, sweep: {recipe: [slow_strings]}}
  4a_nope:
    like: 4a
    set: {model.positions: none}
    alone: false
    sweep: {recipe: [base_strings, calm_strings, quiet_strings, slow_strings]}
  4c:
    recipe: base
    main: {capitalize_reverse: short}
    aux: {capitalize: long, reverse: long}
    alone: false
    sweep: {recipe: [base_strings, calm_strings, quiet_strings, slow_strings]}
  4d: {like: 4c, aux: {}, sweep: {recipe: [calm_strings, slow_strings]}}
  4c_reverse: {like: 4c, aux: {reverse: long}, alone: false, sweep: {recipe: [slow_strings]}}
  4c_capitalize: {like: 4c, aux: {capitalize: long}, alone: false, sweep: {recipe: [slow_strings]}}
  4c_nope: {like: 4c, set: {model.positions: none}, alone: false, sweep: {recipe: [base_strings, calm_strings, slow_strings]}}

  6:
    recipe: base
    main: {dfs_trace: short}
    aux: {shortest_path: long}
    alone: false
    sweep: {recipe: [base_mazes, calm_mazes, quiet_mazes, slow_mazes_brief, slow_mazes]}
  7: {recipe: base, main: {shortest_path: short}, aux: {dfs_trace: long}, alone: false, sweep: {recipe: [base_mazes, calm_mazes, slow_mazes]}}
  6_alone: {like: 6, aux: {}, sweep: {recipe: [slow_mazes]}}
  7_alone: {like: 7, aux: {}, sweep: {recipe: [slow_mazes]}}
