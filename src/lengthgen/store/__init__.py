"""What is on disk: keys, records and whole files. Imports no torch."""
