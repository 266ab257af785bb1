"""Length generalization transfer in transformers: a replication."""

__version__ = "0.1.0"
