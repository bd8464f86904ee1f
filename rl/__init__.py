"""Environments and learned solvers."""
