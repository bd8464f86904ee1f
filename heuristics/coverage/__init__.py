"""Heuristics for placement and routing, which both choose the copies of a `Coverage`."""
