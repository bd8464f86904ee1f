"""A language model's prefix cache. A prompt is a list of blocks, and a block hits only if all before it did.

cachegap compare prompts.jsonl --columns item=hash_ids --problem examples/prefix_cache.py:prefix --capacity 2000
"""

from dataclasses import dataclass, fields

import numpy as np
import pyomo.environ as pyo
from cachegap.formulations import DELIVERY, DeliveryInstance, DeliverySolution, InputError, Problem, build_model, score

HIT = -1


@dataclass(frozen=True, kw_only=True)
class Prompts(DeliveryInstance):
    """`first[i]` is the request at which the list of request i begins."""

    first: np.ndarray


def from_log(trace, *, log):
    if log.batch is None or len(log) != len(trace.requests) or not trace.separate:
        raise InputError("the prefix cache needs a column of lists, as in --columns item=hash_ids, and separate caches")
    rows = np.arange(len(log))
    first = np.maximum.accumulate(np.where(np.diff(log.batch, prepend=-1) != 0, rows, 0))
    return Prompts(**{field.name: getattr(trace, field.name) for field in fields(trace)}, first=first)


def score_prefixes(prompts, solution):
    """A block that is held is computed again if one before it was. So any policy's solution is one here too."""
    missed = np.cumsum(solution.packet != HIT)
    before_list = np.append(0, missed)[prompts.first]
    packet = np.where(missed > before_list, prompts.requests.user, HIT)
    return score(prompts, DeliverySolution(solution.keep, packet))


def build_prefix_model(prompts):
    model, first = build_model(prompts), prompts.first.tolist()
    model.prefix = pyo.Constraint(
        [i for i in model.REQUESTS if first[i] < i], rule=lambda m, i: m.hit[i] <= m.hit[i - 1]
    )
    return model


prefix = Problem(
    name="prefix",
    maximise=False,
    integral=True,
    instance=Prompts,
    solution=DeliverySolution,
    score=score_prefixes,
    build_model=build_prefix_model,
    extract=DELIVERY.extract,
    empty=DELIVERY.empty,
    from_log=from_log,
    base=DELIVERY,  # It only takes hits away, so the plain trace's bound holds, at any size.
)
