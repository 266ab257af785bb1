"""Llama-family checkpoints in the Hugging Face layout, loaded into our own model."""
