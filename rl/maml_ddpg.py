"""`maml-ddpg`: a deterministic actor-critic, meta-trained with MAML, as its source describes it.

A task is a set of objective weights, known only through the reward. docs/reference/learning.md has the method.
"""

from collections import deque
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from ..formulations.budget import Budget
from ..formulations.data.arrays import Array, Bools, Floats, Ints
from ..formulations.data.fields import Count, Number, Positive, Share
from ..formulations.data.limits import check_memory
from ..formulations.data.tables import Contents
from ..formulations.errors import error_context
from ..formulations.placement.episode import PlacementView
from ..formulations.placement.instance import Demand, Held, PlacementInstance
from ..formulations.placement.score import slot_terms
from ..heuristics.coverage.packing import first_fit
from .layers import initial_layers
from .networks import Learner, Parameters, Step, as_tensors, forward, one_thread
from .shapes import OneShapeSolver, Shape, of_shape
from .training_set import Settings

# Of each copy: its popularity, its size, and whether the devices and the station hold it.
FEATURES = 4
# About the feature of an average copy.
CENTRE = 0.6
# Most items are not stored, so a score of 0 stands for an action near 0.
OFFSET = 2.0


class MamlDdpgSettings(Settings):
    """The settings of `maml-ddpg`.

    - `iterations`, `learning_rate`: batches of tasks, and Adam's rate.
    - `tasks`, `updates`: tasks a batch, and outer steps on them.
    - `buffer`, `inner_steps`, `actor_rate`, `critic_rate`: slots in a task's replay buffer, steps on it, and their
      sizes.
    - `discount`, `penalty`: the discount a slot, and the weight of the actor's squared scores.
    - `noise`, `scoring_noise`: the deviation of the noise on the scores, in training and when scored.
    - `outer_loop`: with false, one actor-critic is trained on all tasks as they come.
    - `dense`: fully connected networks over the whole state, with items in the order of their forecast.
    """

    iterations: Count = 100
    learning_rate: Positive = 0.003
    tasks: Count = 8
    updates: Count = 2
    buffer: Annotated[Count, Field(le=1000)] = 16
    inner_steps: Count = 1
    actor_rate: Number = 0.1
    critic_rate: Number = 0.1
    discount: Share = 0.5
    noise: Number = 0.5
    scoring_noise: Number = 0.0
    # Keeps the actor's sigmoid from saturating, where it has no gradient.
    penalty: Number = 0.01
    # Without it, the actor-critic adapts when scored, all the same.
    outer_loop: bool = True
    dense: bool = False


def shape_of(instance: PlacementInstance) -> Shape:
    return {"stations": instance.caches, "items": instance.items}


def initial_parameters(rng: np.random.Generator, dense: bool, stations: int, items: int) -> dict[str, Array]:
    """The actor scores each copy, an item at a station. The critic values a state and what is then stored."""
    copies = stations * items if dense else 1
    actor = initial_layers("actor", 1, FEATURES * copies, copies, rng)
    return actor | initial_layers("critic", 1, (FEATURES + 1) * copies, 1, rng)


def outputs(parameters: Parameters, network: str, inputs: Tensor) -> Tensor:
    """From [tasks, slots, copies, features] to [tasks, slots, outputs]: a dense network's, or one for each copy."""
    tasks, slots = inputs.shape[:2]
    rows = inputs.reshape(tasks, -1, parameters[f"{network}.first"].shape[1])
    return forward(parameters, network, rows).reshape(tasks, slots, -1)


class Observation:
    """One slot, by its forecast and its rows of `held`.

    A scenario shuffles its items with each seed, so an index means nothing to a dense network. Each station's items
    are therefore numbered by rank: by the forecast of the users that it reaches.
    """

    def __init__(self, network: PlacementInstance, forecast: Demand, held: Held) -> None:
        links, shape = network.links, (network.caches, network.items)
        wanted, on_devices = np.zeros((network.users, network.items)), np.zeros(shape)
        wanted[forecast.user, forecast.item] = forecast.p
        popularity = np.zeros(shape)
        np.add.at(popularity, links.station, wanted[links.user])
        np.add.at(on_devices, (network.home[held.user], held.item), held.h)

        by_rank = np.argsort(-popularity, axis=1, kind="stable")
        self._by_rank: Ints = (by_rank + network.items * np.arange(network.caches)[:, None]).ravel()
        size = np.broadcast_to(network.size, shape)
        relative = [table.ravel()[self._by_rank] / (table.mean() or 1) for table in (popularity, size, on_devices)]
        self._features, self._network = np.log1p(np.column_stack(relative), dtype=np.float32) - CENTRE, network

    def state(self, contents: Contents) -> Array:
        return np.column_stack((self._features, self.flags(contents)))

    def flags(self, contents: Contents) -> Array:
        """1 for what is stored. This is the action as the critic sees it."""
        stored = np.zeros((self._network.caches, self._network.items), np.float32)
        stored[contents.cache, contents.item] = 1
        return stored.ravel()[self._by_rank]

    def contents(self, scores: Array, storable: Bools) -> Contents:
        """Each station takes the items that score above 0, the highest first, as far as they fit."""
        network = self._network
        wanted = self._by_rank[np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]]
        station, item = np.divmod(wanted[storable[wanted % network.items]], network.items)
        taken = first_fit(station, network.size[item], network.capacity)
        return Contents.from_pairs(network.caches, station[taken], item[taken])


class Transitions(NamedTuple):
    """Each is [tasks, slots, ...]."""

    state: Tensor
    action: Tensor
    reward: Tensor
    next_state: Tensor

    def take(self, slots: Ints) -> "Transitions":
        return Transitions(*(column[:, slots] for column in self))


def for_tasks(parameters: Parameters, tasks: int) -> Parameters:
    return {name: parameter.expand(tasks, -1, -1) for name, parameter in parameters.items()}


def act(parameters: Parameters, states: Array, noise: float, rng: np.random.Generator) -> Array:
    """From [tasks, state] to [tasks, scores]."""
    with torch.no_grad():
        inputs = torch.as_tensor(states[:, None], device=parameters["actor.first"].device)
        scores = outputs(parameters, "actor", inputs)[:, 0].cpu().numpy()
    return scores + noise * rng.standard_normal(scores.shape, np.float32)


def relaxed(scores: Tensor) -> Tensor:
    """Scores as an action between 0 and 1, so that the critic's gradient reaches the actor."""
    return (scores - OFFSET).sigmoid()


def q_value(parameters: Parameters, state: Tensor, action: Tensor) -> Tensor:
    return outputs(parameters, "critic", torch.cat((state, action[..., None]), dim=3)).sum(dim=2)


def critic_loss(parameters: Parameters, batch: Transitions, settings: MamlDdpgSettings) -> Tensor:
    """The squared TD error, summed over the tasks."""
    with torch.no_grad():
        # In units of its own spread, so that one step size serves weights of any scale.
        reward = batch.reward - batch.reward.mean(dim=1, keepdim=True)
        reward /= reward.square().mean(dim=1, keepdim=True).sqrt() + 1e-6 * batch.reward.abs().max() + 1e-30
        next_action = relaxed(outputs(parameters, "actor", batch.next_state))
        target = reward + settings.discount * q_value(parameters, batch.next_state, next_action)
    # A constant in a task's rewards changes no policy, so the error is taken about its mean.
    return (q_value(parameters, batch.state, batch.action) - target).var(dim=1, correction=0).sum()


def actor_loss(parameters: Parameters, batch: Transitions, settings: MamlDdpgSettings) -> Tensor:
    """Minus Q, summed over the tasks. The critic is held fixed, or it would learn to flatter the actor."""
    scores = outputs(parameters, "actor", batch.state)
    critic = {name: parameter.detach() for name, parameter in parameters.items()}
    penalty = settings.penalty * scores.square().sum(dim=2)
    return (penalty - q_value(critic, batch.state, relaxed(scores))).mean(dim=1).sum()


def adapted(
    initial: Parameters, buffer: Transitions, settings: MamlDdpgSettings, *, differentiable: bool
) -> Parameters:
    """The inner loop. The critic steps first, since only it can tell the actor of the task."""
    parameters = for_tasks(initial, len(buffer.state))
    steps = (("critic", critic_loss, settings.critic_rate), ("actor", actor_loss, settings.actor_rate))
    for network, loss, rate in steps * settings.inner_steps:
        own = {name: parameter for name, parameter in parameters.items() if name.startswith(network)}
        gradients = torch.autograd.grad(
            loss(parameters, buffer, settings), [*own.values()], create_graph=differentiable
        )
        # Clipped for each task, as the outer step is: a sum over many copies can be steep.
        norm = torch.cat([gradient.detach().flatten(1) for gradient in gradients], dim=1).norm(dim=1)
        for name, gradient in zip(own, gradients, strict=True):
            parameters[name] = parameters[name] - rate / norm.clamp(min=1)[:, None, None] * gradient
    return parameters


class Slots:
    """An instance by slot, for any task."""

    def __init__(self, instance: PlacementInstance) -> None:
        self.instance = instance
        self._built: dict[int, tuple[Observation, Demand, Held]] = {}

    def at(self, slot: int) -> tuple[Observation, Demand, Held]:
        """After its last slot, an instance starts again."""
        instance, slot = self.instance, slot % self.instance.slots
        if slot not in self._built:
            forecast, demand = (rows.take(rows.slot == slot) for rows in (instance.shown_demand, instance.demand))
            held = instance.held.take(instance.held.slot == slot)
            self._built[slot] = Observation(instance, forecast, held), demand, held
        return self._built[slot]


class Task:
    """Random weights, and an episode from a random slot on."""

    def __init__(self, slots: Slots, rng: np.random.Generator) -> None:
        self._slots, instance = slots, slots.instance
        # They add up to what the instance's own do, so that its fetch cost keeps its meaning.
        self._weights: Floats = rng.dirichlet(np.ones(3)) * (np.sum(instance.weights.columns()) / instance.slots or 1)
        self._slot, self._contents = int(rng.integers(instance.slots)), instance.initial_contents

    def state(self) -> Array:
        return self._slots.at(self._slot)[0].state(self._contents)

    def step(self, scores: Array) -> tuple[Array, float]:
        """The action taken, and its reward."""
        instance, (observation, demand, held) = self._slots.instance, self._slots.at(self._slot)
        contents = observation.contents(scores, instance.cacheable)
        terms = slot_terms(instance, demand, held, self._contents, contents)
        self._slot, self._contents = self._slot + 1, contents
        weighted = self._weights @ (terms.hit_ratio, -terms.redundancy, terms.delay_efficiency)
        return observation.flags(contents), float(weighted - instance.fetch_cost * terms.refill)


def play(parameters: Parameters, tasks: list[Task], slots: int, noise: float, rng: np.random.Generator) -> Transitions:
    states, actions, rewards = [np.stack([task.state() for task in tasks])], [], []
    for _ in range(slots):
        outcomes = list(map(Task.step, tasks, act(parameters, states[-1], noise, rng)))
        actions.append([action for action, _ in outcomes])
        rewards.append([reward for _, reward in outcomes])
        states.append(np.stack([task.state() for task in tasks]))
    first = parameters["actor.first"]
    state, action, reward = (first.new_tensor(np.stack(rows, axis=1)) for rows in (states, actions, rewards))
    return Transitions(state[:, :-1], action, reward, state[:, 1:])


class MamlDdpgLearner(Learner[MamlDdpgSettings]):
    def set_up(self, rng: np.random.Generator) -> dict[str, Array]:
        settings, params, first = self.settings, self.params.published, self.training_set.train(rng)
        self.shape = shape_of(first)
        # In bytes a task: the activations that an outer step keeps, and the adapted weights of dense networks.
        copies = first.caches * first.items
        needed = copies * (100 * copies if settings.dense else 2000 * settings.buffer)
        needed *= max(settings.tasks * settings.inner_steps, params.validation_tasks // 2)
        check_memory(f"networks for {first.caches:,} stations and {first.items:,} items", needed, "use meta-rl")
        parameters = initial_parameters(rng, settings.dense, **self.shape)
        checked = of_shape(self.training_set, shape_of, self.shape)
        distinct = settings.iterations * settings.tasks if checked.vary else 1
        self._training = [Slots(checked.train(rng)) for _ in range(min(distinct, params.training_instances))]
        self._validation = [Slots(checked.validation(rng)) for _ in range(min(distinct, params.validation_tasks))]
        return parameters

    def improve(self, step: Step, rng: np.random.Generator) -> dict[str, float]:
        settings = self.settings
        tasks = [Task(self._training[at], rng) for at in rng.integers(len(self._training), size=settings.tasks)]
        parameters = for_tasks(self.parameters, len(tasks))
        before = play(parameters, tasks, settings.buffer, settings.noise, rng)
        if settings.outer_loop:
            parameters = adapted(self.parameters, before, settings, differentiable=False)
        after = play(parameters, tasks, settings.buffer, settings.noise, rng)
        played = Transitions(*(torch.cat(halves, dim=1) for halves in zip(before, after, strict=True)))
        for _ in range(settings.updates):
            if settings.outer_loop:
                support, query = map(played.take, np.split(rng.permutation(2 * settings.buffer), 2))
                parameters = adapted(self.parameters, support, settings, differentiable=True)
            else:
                parameters, query = for_tasks(self.parameters, len(tasks)), played
            actor, critic = (loss(parameters, query, settings) / len(tasks) for loss in (actor_loss, critic_loss))
            step(actor + critic)
        return {"actor_loss": actor.item(), "critic_loss": critic.item()}

    def validate(self) -> float:
        """The mean reward on fixed tasks, after adapting to a full buffer of each."""
        settings, rng, count = self.settings, np.random.default_rng(0), self.params.published.validation_tasks
        tasks = [Task(self._validation[at % len(self._validation)], rng) for at in range(count)]
        buffer = play(for_tasks(self.parameters, len(tasks)), tasks, settings.buffer, settings.scoring_noise, rng)
        parameters = adapted(self.parameters, buffer, settings, differentiable=False)
        return play(parameters, tasks, settings.buffer, settings.scoring_noise, rng).reward.mean().item()


class MamlDdpg(OneShapeSolver):
    """An actor-critic meta-trained with MAML, as published. It needs a policy that was trained on your scenario."""

    def __init__(self, *, policy: Path | None = None) -> None:
        super().__init__("maml-ddpg", policy, ("stations", "items"))
        with error_context(self.place):
            self._settings = MamlDdpgSettings.checked(self.policy.settings)
            rng = np.random.default_rng(0)
            self.policy.check_shapes(initial_parameters(rng, self._settings.dense, **self.policy.shape))
        self._initial = as_tensors(self.policy.parameters)

    def start(self, budget: Budget, rng: np.random.Generator) -> None:
        super().start(budget, rng)
        self._buffer: deque[tuple[Array, Array, float, Array]] = deque(maxlen=self._settings.buffer)
        self._last: tuple[Array, Array] | None = None
        self.curves["reward"] = []

    def decide(self, view: PlacementView) -> Contents:
        self.skip_unless_trained_for(shape_of(view.expected))
        with one_thread():
            return self._adapt_and_act(view)

    def _adapt_and_act(self, view: PlacementView) -> Contents:
        """It adapts afresh from the initial parameters, as in training, and so forgets a task that has ended."""
        expected, parameters = view.expected, self._initial
        observation = Observation(expected, expected.demand, expected.held)
        state = observation.state(expected.initial_contents)
        if self._last is not None and view.last_reward is not None:
            self.curves["reward"].append((view.slot - 1, view.last_reward))
            self._buffer.append((*self._last, view.last_reward, state))
            columns = (torch.tensor(np.array([column], np.float32)) for column in zip(*self._buffer, strict=True))
            parameters = adapted(self._initial, Transitions(*columns), self._settings, differentiable=False)
        scores = act(parameters, state[None], self._settings.scoring_noise, self._rng)[0]
        contents = observation.contents(scores, view.storable)
        self._last = state, observation.flags(contents)
        return contents
