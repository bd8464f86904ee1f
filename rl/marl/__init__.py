"""Multi-agent RL for delivery: each user decides what its cache keeps. docs/reference/learning.md has the method."""
