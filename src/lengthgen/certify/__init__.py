"""Shows that edited code computes what it did before, by replaying stored traces."""
