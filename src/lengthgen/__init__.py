"""Length generalization transfer in transformers: a replication."""
