# What each figure shows. `paper` is the paper's finding, which captions set beside ours.
# Curves come with their baselines, and `against` adds another experiment to a panel.
# An experiment that no figure names gets a figure of its own.

fig01:
  kind: idea
  title: Addition, trained alone and beside related tasks on longer inputs
  experiments: [3a]
  paper: A task trained on short inputs inherits the length range of a related task.
fig02:
  kind: groups
  title: The task groups
  experiments: [3a, 3b, 3c, 4a, 4c, 6, 7]
fig03:
  kind: curves
  title: Arithmetic
  experiments: [3a, 3b, 3c, 3d]
  paper: Addition extends towards the auxiliary length in all three groups, and fails alone.
fig04:
  kind: curves
  title: Strings
  experiments: [4a, 4c]
  paper: Both main tasks extend with their auxiliary tasks, and fail alone.
fig05: {kind: mazes, title: Mazes of growing size, experiments: [6, 7]}
fig06:
  kind: curves
  title: DFS trace, helped by shortest path
  experiments: [6]
  paper: DFS trace extends to larger mazes when shortest path is trained on them.
fig07:
  kind: curves
  title: Shortest path, helped by DFS trace
  experiments: [7]
  paper: Shortest path extends to larger mazes when DFS trace is trained on them.
fig08:
  kind: curves
  title: Unrelated auxiliary tasks
  experiments: [8a, 8b]
  against: {8a: 3a, 8b: 4a}
  paper: An unrelated task gives no transfer.
fig09:
  kind: pretraining
  title: Fine-tuning after more or less pretraining
  experiments: [9a, 9b]
  paper: Later pretraining checkpoints generalize further, though zero-shot accuracy is near 0.
fig10:
  kind: length_grid
  title: The gap, by main and auxiliary length
  experiments: [10]
  paper: Transfer is best where the ratio of the two lengths lies between 0.5 and 2.
fig11:
  kind: dynamics
  title: Addition during training
  experiments: [3a]
  paper: Accuracy in the transfer range is unstable during training and across seeds.
fig12:
  kind: gaps
  title: RoPE against no position encoding
  experiments: [3a, 3a_nope, 3b, 3b_nope, 4a, 4a_nope, 4c, 4c_nope]
  paper: RoPE leaves a smaller gap than NoPE.
fig13:
  kind: curves
  title: RoPE against no position encoding, by length
  experiments: [3a, 3a_nope, 3b, 3b_nope, 4a, 4a_nope, 4c, 4c_nope]
  against: {3a_nope: 3a, 3b_nope: 3b, 4a_nope: 4a, 4c_nope: 4c}
  paper: RoPE transfers further than NoPE.
fig14:
  kind: curves
  title: One auxiliary task of the two
  experiments: [3a_no_carry, 3a_carry_only, 4c_reverse, 4c_capitalize]
  against: {3a_no_carry: 3a, 3a_carry_only: 3a, 4c_reverse: 4c, 4c_capitalize: 4c}
  paper: One auxiliary task transfers less than two, and the more relevant one transfers more.
fig15:
  kind: curves
  title: Transfer in a pretrained model
  experiments: [15a, 15b, 15c, 15d]
  paper: Transfer also occurs in fine-tuning, and not with the control.
fig16:
  kind: patterns
  title: Attention on the same operands
  experiments: [3b]
fig17:
  kind: ablation_maps
  title: Which heads each task needs
  experiments: [3b]
  paper: Addition and subtraction come to rely on the same heads.
fig18:
  kind: circuits
  title: String circuits during training
  experiments: [4a, 4c, 8b]
  paper: The gap moves with the difference of the ablation maps, but not with the attention difference, and with neither in the control.
fig19:
  kind: circuits
  title: Arithmetic circuits during training
  experiments: [3a, 3b, 8a]
  paper: The gap moves with the attention difference and the difference of the ablation maps, but not in the control.
fig20: {kind: maze_example, title: A maze with its prompt and answers, experiments: [6, 7]}
maze_circuits:
  kind: circuits
  title: Maze circuits during training
  experiments: [6, 7]
losses:
  kind: loss
  title: Training loss
  experiments: [3a, 3b, 4a, 4c, 6, 7]
errors:
  kind: errors
  title: Why the main task fails
  experiments: [3a, 4c]

# Beyond the paper, at the scale `followup`.
optimizer:
  kind: sweep
  title: Transfer against weight decay and learning rate
  experiments: [optimizer_4c, optimizer_3a]
maze_bases:
  kind: sweep
  title: Maze transfer against the RoPE base
  experiments: [base_6, base_7]
auxiliary_lengths:
  kind: sweep
  title: Short auxiliary tasks, and a baseline with as many main-task examples
  experiments: [length_3a, length_4a, length_4c]
task_pairs:
  kind: matrix
  title: Which string task helps which
  experiments: [pairs]
