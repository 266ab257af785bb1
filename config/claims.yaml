# The paper's claims, each with the margin that its effect must reach and the experiments that it
# compares. docs/method.md gives the rules, and says which were revised after the first results.

transfer: # jointly, against the group's baseline
  margin: 0.15
  cases:
    3a: [3a]
    3b: [3b]
    3c: [3c]
    4a: [4a]
    4c: [4c]
    6: [6]
    7: [7]
    # Ours: it survives a baseline with as many main-task examples.
    3a_matched: [length_3a_long_same_examples]
    4a_matched: [length_4a_long_same_examples]
    4c_matched: [length_4c_long_same_examples]
control: # related, unrelated
  margin: 0.15
  cases:
    8a: [3a, 8a]
    8b: [4a, 8b]
    # Ours: a task that reads in the same direction helps, and one that doesn't gives nothing.
    copy: [pairs_copy+capitalize, pairs_copy+capitalize_reverse]
    capitalize: [pairs_capitalize+copy, pairs_capitalize+capitalize_reverse]
    mqar: [pairs_mqar+copy, pairs_mqar+reverse]
    reverse: [pairs_reverse+capitalize_reverse, pairs_reverse+copy]
    capitalize_reverse: [pairs_capitalize_reverse+reverse, pairs_capitalize_reverse+copy]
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

# Our own claims, at the scale `followup`. They were written down before any of their runs.
weight_decay: # 0.3 against 0.02, with Muon at 0.008
  margin: 0.15
  cases:
    3a: [optimizer_3a_0.3x0.008, optimizer_3a_0.02x0.008]
    4c: [optimizer_4c_0.3x0.008, optimizer_4c_0.02x0.008]
learning_rate: # Muon's highest against its lowest, with a weight decay of 0.02
  margin: 0.15
  cases:
    3a: [optimizer_3a_0.02x0.008, optimizer_3a_0.02x0.003]
    4c: [optimizer_4c_0.02x0.02, optimizer_4c_0.02x0.003]
rope_base:
  margin: 0.15
  cases: {6: [base_6_alone_10000, base_6_alone_30], 7: [base_7_alone_10000, base_7_alone_30]}
aux_length:
  margin: 0.15
  cases:
    3a: [length_3a_long_same_batch, length_3a_short_same_batch]
    4a: [length_4a_long_same_batch, length_4a_short_same_batch]
    4c: [length_4c_long_same_batch, length_4c_short_same_batch]
shared_heads:
  margin: 0.3
  cases: {"": [pairs]}
