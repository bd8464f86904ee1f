"""A wholly new problem: one cache of videos, which can serve a lower quality by transcoding a higher one.

cachegap compare transcoding --problem examples/transcoding.py:transcoding --sweep capacity=20,40 --seeds 2
cachegap compare access.log --problem examples/transcoding.py:transcoding --capacity 10% --solvers lru
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from cachegap.formulations import Infeasible, Instance, Problem, Score, Solution
from cachegap.heuristics.replacement import Cache


@dataclass(frozen=True, kw_only=True)
class Videos(Instance):
    """`higher[i]` are the better versions of item i. A miss costs 1, and transcoding costs `effort`.

    `requests` counts those that are scored, for each item. `history` are the items that were asked for before them.
    """

    higher: list[list[int]]
    history: list[int]
    requests: np.ndarray
    effort: float


@dataclass(frozen=True)
class Stored(Solution):
    items: list[int]


def score(videos, stored):
    held = set(stored.items)
    if not held <= set(range(videos.items)) or videos.size[list(held)].sum() > videos.capacity[0]:
        raise Infeasible("the items do not fit the cache")
    cost = [0 if i in held else videos.effort if held & set(videos.higher[i]) else 1 for i in range(videos.items)]
    return Score(videos.requests @ cost, {"items_stored": len(held)})


def build_model(videos):
    m, size, requests = pyo.ConcreteModel(), videos.size.tolist(), videos.requests.tolist()
    m.ITEMS = pyo.Set(initialize=range(videos.items))
    m.store = pyo.Var(m.ITEMS, domain=pyo.Binary)
    m.transcode = pyo.Var(m.ITEMS, domain=pyo.Binary)
    m.capacity = pyo.Constraint(expr=sum(size[i] * m.store[i] for i in m.ITEMS) <= int(videos.capacity[0]))
    m.once = pyo.Constraint(m.ITEMS, rule=lambda m, i: m.store[i] + m.transcode[i] <= 1)
    m.source = pyo.Constraint(m.ITEMS, rule=lambda m, i: m.transcode[i] <= sum(m.store[j] for j in videos.higher[i]))
    m.cost = pyo.Objective(
        expr=sum(requests[i] * (1 - m.store[i] - (1 - videos.effort) * m.transcode[i]) for i in m.ITEMS)
    )
    return m


def replay(videos, policy, rng):
    """What the policy holds after the history. A request that can be transcoded is a hit on the better version."""
    cache = Cache(policy, videos.size, videos.capacity[0], rng, requests=len(videos.history))
    for item in videos.history:
        cache.request(next((held for held in (item, *videos.higher[item]) if held in cache), item))
    return Stored(list(cache))


def videos_from(video, size, capacity, asked, cut, effort):
    """Of two items of one video, the larger is the better. The requests from `cut` on are scored."""
    versions = pd.Series(size).groupby(video).groups
    return Videos(
        size=size,
        capacity=[capacity],
        higher=[[j for j in versions[video[i]] if size[j] > size[i]] for i in range(len(size))],
        history=asked[:cut].tolist(),
        requests=np.bincount(asked[cut:], minlength=len(size)),
        effort=min(effort, 1),
    )


def from_log(trace, *, quality: str = r"\d{3,4}p", effort: float = 0.3):
    """Items are one video if their names differ only in the quality, as /intro/360p.mp4 and /intro/720p.mp4 do."""
    names, asked = [trace.label("items", i) for i in range(trace.items)], trace.requests.item
    video, cut = [re.sub(quality, "", name) for name in names], trace.first_scored or len(asked) // 2
    return videos_from(video, trace.size, trace.capacity.sum(), asked, cut, effort).replace(labels={"items": names})


def generate(rng, *, videos: int = 20, capacity: int = 40, effort: float = 0.3):
    popularity = np.repeat(1 / np.arange(1, videos + 1) ** 0.8, 3)
    size = np.outer(rng.integers(1, 4, videos), [1, 2, 4]).ravel()
    asked = rng.choice(len(size), 100 * len(size), p=popularity / popularity.sum())
    return videos_from(np.arange(len(size)) // 3, size, capacity, asked, len(asked) // 2, effort)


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
    from_log=from_log,
    replay=replay,
)
