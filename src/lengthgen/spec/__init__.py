"""From config files to validated experiments, runs and their keys. Imports no torch."""
