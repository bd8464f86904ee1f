"""Meta-RL for placement, and the jointly trained DDPG that it is measured against.

A task is a vector of weights. The actor scores each copy, an item at a station, and each station stores its best
knapsack by those scores. Where cells overlap, the stations take turns. After each slot, the inner step adapts the
critic and the actor on the task's replay buffer. The outer step differentiates the next slots' losses through that, for
the initial parameters and the step sizes. `ddpg` is trained on all tasks together with no inner step, and its step
sizes are then chosen on validation tasks.

From its source it takes the tasks, the actor and critic, the buffer and both loops. It departs in these: the critic
builds in that a reward is linear in the weights, and sees each copy's true terms; the outer loss uses the true weights;
the features are built by hand; and it explores in the weights and detects a switch. In training, each user has its home
link alone.
"""
