"""Runs on disk: training one safely, and opening one again. Nothing here changes a number."""
