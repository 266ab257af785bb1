"""One Llama over packed batches, for training from scratch and for pretrained weights."""
