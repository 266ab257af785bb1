"""Whether results are whole, follow from their runs, and agree with other results."""
