"""Variants of traces: flash memory wears out, so each cache may write only so many bytes.

cachegap compare delivery-small --problem examples/flash_wear.py:wearing --set written=4 --set slots=15 --solvers auto

On a log, the budget has a unit, as in --sweep written=20MiB,200MiB.
"""

import pyomo.environ as pyo
from cachegap.formulations import DELIVERY, HIERARCHY
from pydantic import ByteSize


def write_limit(instance, model, *, written: ByteSize):
    """`admit[i]` is 1 if request i misses and its item is then kept. As in `written_bytes`, the warm-up is free."""
    size, writes = instance.size[instance.requests.item].tolist(), {}
    for i, user in enumerate(instance.requests.user.tolist()):
        if i >= instance.first_scored:
            writes.setdefault(user, []).append(size[i] * model.admit[i])
    model.write_limit = pyo.Constraint(list(writes), rule=lambda m, user: sum(writes[user]) <= int(written))


def joint_limit(instance, model, *, written: ByteSize):
    """One budget for all edges and parents."""
    size, scored = instance.size[instance.requests.item].tolist(), range(instance.warmup, len(instance.requests))
    writes = sum(size[i] * (model.admit[i] + model.admit_parent[i]) for i in scored)
    model.write_limit = pyo.Constraint(expr=writes <= int(written))


wearing = DELIVERY.variant("wearing", write_limit)
wearing_both = HIERARCHY.variant("wearing_both", joint_limit)
