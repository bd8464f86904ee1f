"""Heuristics for traces: separate caches, and hierarchies of them."""
