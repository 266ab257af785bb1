"""Tidy tables, the measures taken from them, and verdicts on the claims. Imports no torch."""
