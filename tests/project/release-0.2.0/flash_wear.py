"""A variant of delivery: flash memory wears out, so each device may write only so many items to its cache.

cachegap compare delivery-small --problem examples/flash_wear.py:wearing --set writes=4 --set slots=15 --solvers auto
"""

import pyomo.environ as pyo
from cachegap.formulations import DELIVERY


def write_limit(instance, model, *, writes: int = 4):
    """A write is an item that is held in one slot and was not in the slot before."""
    after_requests = [(u, f, t + 1) for t, u, f in instance.requests.rows() if t + 1 in model.SLOTS]
    model.written = pyo.Var(after_requests, domain=pyo.NonNegativeReals)
    model.is_written = pyo.Constraint(
        after_requests, rule=lambda m, u, f, t: m.written[u, f, t] >= m.hold[u, f, t] - m.hold[u, f, t - 1]
    )
    model.write_limit = pyo.Constraint(
        sorted({u for u, _, _ in after_requests}), rule=lambda m, u: sum(m.written[u, :, :]) <= writes
    )


wearing = DELIVERY.variant("wearing", write_limit)
