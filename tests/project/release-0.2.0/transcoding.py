"""A wholly new problem: one cache of videos, which can serve a lower quality by transcoding a higher one.

cachegap compare transcoding --problem examples/transcoding.py:transcoding --sweep capacity=20,40 --seeds 2
"""

from dataclasses import dataclass

import numpy as np
import pyomo.environ as pyo
from cachegap.formulations import Infeasible, Instance, Problem, Score, Solution


@dataclass(frozen=True, kw_only=True)
class Videos(Instance):
    """Item i is quality `i % qualities` of a video. A miss costs 1 a request, and transcoding costs `effort`."""

    requests: np.ndarray
    qualities: int
    effort: float

    def higher(self, item):
        return range(item + 1, item - item % self.qualities + self.qualities)


@dataclass(frozen=True)
class Stored(Solution):
    items: list[int]


def score(videos, stored):
    held = set(stored.items)
    if not held <= set(range(videos.items)) or videos.size[list(held)].sum() > videos.capacity[0]:
        raise Infeasible("the items do not fit the cache")
    cost = [0 if i in held else videos.effort if held & set(videos.higher(i)) else 1 for i in range(videos.items)]
    return Score(videos.requests @ cost, {"items_stored": len(held)})


def build_model(videos):
    m, size, requests = pyo.ConcreteModel(), videos.size.tolist(), videos.requests.tolist()
    m.ITEMS = pyo.Set(initialize=range(videos.items))
    m.store = pyo.Var(m.ITEMS, domain=pyo.Binary)
    m.transcode = pyo.Var(m.ITEMS, domain=pyo.Binary)
    m.capacity = pyo.Constraint(expr=sum(size[i] * m.store[i] for i in m.ITEMS) <= int(videos.capacity[0]))
    m.once = pyo.Constraint(m.ITEMS, rule=lambda m, i: m.store[i] + m.transcode[i] <= 1)
    m.source = pyo.Constraint(m.ITEMS, rule=lambda m, i: m.transcode[i] <= sum(m.store[j] for j in videos.higher(i)))
    m.cost = pyo.Objective(
        expr=sum(requests[i] * (1 - m.store[i] - (1 - videos.effort) * m.transcode[i]) for i in m.ITEMS)
    )
    return m


def generate(rng, *, videos: int = 20, capacity: int = 40, effort: float = 0.3):
    popularity = np.repeat(100 / np.arange(1, videos + 1) ** 0.8, 3)
    size = np.outer(rng.integers(1, 4, videos), [1, 2, 4]).ravel()
    return Videos(size=size, capacity=[capacity], requests=rng.poisson(popularity), qualities=3, effort=min(effort, 1))


transcoding = Problem(
    name="transcoding",
    maximise=False,
    instance=Videos,
    solution=Stored,
    score=score,
    build_model=build_model,
    extract=lambda videos, model: Stored([i for i in model.ITEMS if model.store[i].value > 0.5]),
    empty=lambda videos: Stored([]),
    generate=generate,
)
