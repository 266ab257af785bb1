# `short` and `long` are training lengths that the recipe sets.
experiments:
  example: {recipe: quick, main: {copy: short}, aux: {capitalize: long}}
