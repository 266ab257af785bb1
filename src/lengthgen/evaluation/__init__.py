"""What a trained model can do: accuracy by length, and which heads do it."""
