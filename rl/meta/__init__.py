"""Meta-RL for placement, and the DDPG that it is measured against. docs/reference/learning.md has the methods."""
