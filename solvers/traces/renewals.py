"""Multipliers that make an edge renew its own copy, which the paths alone would let it inherit from any fetch.

A window is a run of an edge's intervals that outlasts any copy, so that at least one of them ends in a climb.
"""

import numpy as np

from ...formulations.compiled import compiled
from ...formulations.data.arrays import Bools, Floats
from ...heuristics.traces.runs import Chains


@compiled
def surcharge(chains: Chains, up: Floats, charge: Floats, strength: float, climbs: Bools) -> float:
    """Add each window's multiplier to its intervals' charges. Returns what the bound must give back for that.

    `chains.order` indexes `up` and `charge`. The multipliers are the duals of the cheapest way to break all windows,
    where ending an interval in a climb costs `strength` times what holding it saves. `climbs` marks that way.
    """
    longest = np.diff(chains.start).max() + 1
    # `broken[j]` is the least cost of breaking the windows before interval j. It rises by each one's multiplier.
    broken, cost, queue = np.zeros(longest), np.empty(longest), np.empty(longest, np.int32)
    cheapest, refund = np.empty(longest, np.int32), 0.0
    for c in range(len(chains.start) - 1):
        first, count = chains.start[c], chains.start[c + 1] - chains.start[c]
        if chains.stale[first] >= first + count:
            continue
        head = tail = passed = 0
        for j in range(count):
            place = chains.order[first + j]
            cost[j] = broken[j] + strength * max(up[place] - charge[place], 0.0)
            while tail > head and cost[queue[tail - 1]] >= cost[j]:
                tail -= 1
            queue[tail], tail = j, tail + 1
            while passed <= j and chains.stale[first + passed] <= first + j:
                passed += 1
            while queue[head] < passed - 1:
                head += 1
            broken[j + 1] = max(cost[queue[head]], broken[j]) if passed else 0.0
            cheapest[j + 1] = queue[head]
        j = count
        while broken[j] > 0:
            j = cheapest[j]
            climbs[chains.order[first + j]] = True
        for i in range(count):
            extra = broken[chains.stale[first + i + 1] - first if i + 1 < count else count] - broken[i]
            charge[chains.order[first + i]] += extra
            refund += extra
        refund -= broken[count]
    return refund
