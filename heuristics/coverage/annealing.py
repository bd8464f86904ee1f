"""Simulated annealing over copies. Capacity has multipliers and is not enforced, so the caches need repacking."""

import numpy as np

from ...formulations.compiled import compiled, inlined
from ...formulations.coverage import Coverage
from ...formulations.data.arrays import Floats
from .params import ANNEAL
from .state import State, flip, marginal_gain


@compiled
def capacity_multipliers(cover: Coverage, state: State) -> Floats:
    """For each cache, the gain a byte of the best copy that finds no room when the densest go first."""
    per_byte = np.zeros(len(cover.capacity))
    for cache in range(len(per_byte)):
        first, stop = cover.copy_start[cache], cover.copy_start[cache + 1]
        density = np.empty(stop - first)
        for copy in range(first, stop):
            density[copy - first] = min(marginal_gain(cover, state, copy), state.gain[copy]) / cover.size[copy]
        room = cover.capacity[cache]
        for at in np.argsort(-density, kind="mergesort"):
            room -= cover.size[first + at]
            if room < 0:
                per_byte[cache] = max(density[at], 0.0)
                break
    return per_byte


@compiled
def sweep(cover: Coverage, state: State, per_byte: Floats, temperature: float, shifts: float, seed: int) -> None:
    """Offer each copy one flip, together with a random run of the same copy in the following slots.

    The share `shifts` of the stored copies is offered a shift too.
    The noise is `temperature` times the multiplier on the copy's bytes, so that large and small copies move alike.
    """
    np.random.seed(seed)
    for first in range(len(cover.item)):
        if shifts and state.stored[first] and np.random.random() < shifts:
            _shift(cover, state, per_byte, first, temperature)
        sign = -1 if state.stored[first] else 1
        noise = temperature * per_byte[cover.cache[first]] * cover.size[first]
        follows = cover.before[first] >= 0 and state.stored[cover.before[first]]
        if sign > 0 and not follows and state.gain[first] < ANNEAL.least_gain * noise / temperature:
            continue
        change, last = 0.0, first
        while True:
            change += sign * (state.gain[last] - _charge(cover, state, per_byte, last))
            after = cover.after[last]
            if after < 0 or state.stored[after] != state.stored[first] or np.random.random() < ANNEAL.run_end:
                break
            last = after
        if not follows:
            change -= sign * cover.fetch[first]
        if after >= 0 and state.stored[after]:
            change += sign * cover.fetch[after]
        if change > -8 * noise and change > noise * np.random.logistic(0.0, 1.0):
            copy = first
            while copy != after:
                flip(cover, state, copy)
                copy = cover.after[copy]
    for cache in range(len(per_byte)):
        per_byte[cache] *= 1 + ANNEAL.multiplier_rate * min(state.used[cache] / max(cover.capacity[cache], 1) - 1, 1.0)


@inlined
def _shift(cover: Coverage, state: State, per_byte: Floats, copy: int, temperature: float) -> None:
    """Drop a copy, and store it again or another that serves some of its demands. Neither flip would pay alone."""
    first, demands = state.demand_start[copy], state.demand_start[copy + 1] - state.demand_start[copy]
    kept = marginal_gain(cover, state, copy)
    charge, noise = _charge(cover, state, per_byte, copy), temperature * per_byte[cover.cache[copy]] * cover.size[copy]
    if not demands or kept > ANNEAL.most_shifted * charge:
        return
    flip(cover, state, copy)
    winner, most, seen = copy, kept - charge + noise * np.random.logistic(0.0, 1.0), 0
    while seen < ANNEAL.rivals:
        d = state.demand[first + int(np.random.random() * demands)]
        for option in range(cover.option_start[d], cover.option_start[d + 1]):
            rival, seen = cover.option_copy[option], seen + 1
            if rival != copy and not state.stored[rival]:
                value = marginal_gain(cover, state, rival) - _charge(cover, state, per_byte, rival)
                if value > most:
                    winner, most = rival, value
    flip(cover, state, winner)


@inlined
def _charge(cover: Coverage, state: State, per_byte: Floats, copy: int) -> float:
    """For the copy's bytes, at the cache's fullness halfway through its flip."""
    cache, size = cover.cache[copy], cover.size[copy]
    fullness = (state.used[cache] + (-size if state.stored[copy] else size) / 2) / cover.capacity[cache]
    return per_byte[cache] * max(1 + ANNEAL.stiffness * (fullness - 1), 0.0) * size
