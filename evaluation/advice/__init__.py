"""Advice from a log: whether the replays agree with it, and whether a policy, disk or lifetimes would help most."""
