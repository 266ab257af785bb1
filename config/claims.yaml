# The paper's claims, each with the margin that its effect must reach and the experiments that it
# compares. docs/method.md gives the rules, and says which were revised after the first results.

transfer: # jointly, against the group's baseline
  margin: 0.15
  cases: {3a: [3a], 3b: [3b], 3c: [3c], 4a: [4a], 4c: [4c], 6: [6], 7: [7]}
control: # related, unrelated
  margin: 0.15
  cases: {8a: [3a, 8a], 8b: [4a, 8b]}
both_aux: # both, each single
  margin: 0.05
  cases: {3a: [3a, 3a_no_carry, 3a_carry_only], 4c: [4c, 4c_reverse, 4c_capitalize]}
relevance: # more relevant, less relevant
  margin: 0.05
  cases: {3a: [3a_no_carry, 3a_carry_only], 4c: [4c_reverse, 4c_capitalize]}
rope: # RoPE, NoPE
  margin: 0.05
  cases: {3a: [3a, 3a_nope], 3b: [3b, 3b_nope], 4a: [4a, 4a_nope], 4c: [4c, 4c_nope]}
ratio:
  margin: 0.15
  cases: {"": [10]}
instability:
  margin: 0.15
  cases: {"": [3a]}
pretraining:
  margin: 0.05
  cases: {reverse_add: [9a], shortest_path: [9b]}
finetuned: # related, unrelated
  margin: 0.15
  cases: {15a: [15a, 15c], 15b: [15b, 15c]}
circuits: # the gap against the map difference
  margin: 0.3
  cases: {3a: [3a], 3b: [3b], 4a: [4a], 4c: [4c], 6: [6], 7: [7]}
circuits_attention: # the gap against the attention difference
  margin: 0.3
  cases: {3a: [3a], 3b: [3b]}
