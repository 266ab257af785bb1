"""One page with the verdicts and every figure."""
