"""Optional accelerators. Each stands in for one operation of `model/`, where it agrees with it."""
