"""Length generalization transfer in transformers: a replication."""

__version__ = "0.2.0"
