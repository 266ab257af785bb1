"""Fused kernels. Each is tested against the plain PyTorch that it stands in for."""
