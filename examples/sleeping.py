"""Stations that may sleep: one that is on costs energy, and one that is off stores nothing.

cachegap compare placement-small --problem examples/sleeping.py:sleeping --sweep price=0.1,0.3 --solvers auto,greedy
"""

import pyomo.environ as pyo
from cachegap.formulations import PLACEMENT


def may_sleep(instance, model, *, price: float = 0.3):
    """`price` is what it costs to keep all stations on in all slots."""
    size, capacity = instance.size.tolist(), instance.capacity.tolist()
    model.on = pyo.Var(model.SLOTS, model.STATIONS, domain=pyo.Binary)
    model.empty_while_asleep = pyo.Constraint(
        model.SLOTS,
        model.STATIONS,
        rule=lambda m, t, n: sum(size[f] * m.store[t, n, f] for f in m.ITEMS) <= capacity[n] * m.on[t, n],
    )
    return price * sum(model.on.values()) / len(model.on)


sleeping = PLACEMENT.variant("sleeping", may_sleep)
