"""YAML to validated settings, and settings to experiments. Imports no torch, and writes nothing."""
