"""The definition: a plain PyTorch Llama. Edit it here, and nowhere else."""
