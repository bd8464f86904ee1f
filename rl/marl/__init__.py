"""Multi-agent RL for delivery: each user decides what its own cache keeps.

It never reads `probabilities`, and is not shown when copies expire. The shipped policy learnt from generated requests.

On separate caches, a critic predicts when each item will next be asked for, from its last gaps, fading counts, its
size, and how the trace has just run. The cache drops the item, of a sample, with the least expected saving for each
byte and request that it would be held: its Gittins index. The critic goes on learning from the past part of the trace,
unless `adapt=false`.

With shared transmissions, an actor scores the new item and a sample of those held, and drops the lowest until the item
fits or is itself the lowest. It sees its own and its neighbours' fading counts, the estimate of `mixture`, and what the
neighbours hold and could exchange. While popularity is steady, up to 62 agents follow a joint plan instead, unless
`plan=false`: the search of `static` on the law that they have estimated. Nothing in that plan is trained.

From its source it takes an agent for each user, and their aim. It departs in the shared network, the features built by
hand, the credit for each item in place of one reward, and the plan.
"""
