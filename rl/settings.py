"""The settings of training, as in `cachegap train --solver marl:iterations=50,separate=true`."""

from typing import Annotated

from pydantic import Field

from ..formulations.workloads.fields import Count, Number, Positive, Section, Share


class Settings(Section):
    iterations: Count
    # The rate of Adam at the start. It falls to a twentieth along a cosine.
    learning_rate: Positive


class MarlSettings(Settings):
    iterations: Count = 60
    learning_rate: Positive = 0.004
    # Episodes in an iteration, the decisions sampled from each, and the decisions in one gradient step.
    episodes: Count = 12
    decisions: Count = 800
    minibatch: Count = 256
    entropy: Number = 0.04
    # How far a leading agent counts the XOR savings that it hopes for but does not have yet.
    optimism: Number = 1.0
    # Under XOR, the share of the other agents' credit that is for their own hits alone.
    selfishness: Share = 0.8
    # One actor and one critic for each user, in place of shared ones.
    separate: bool = False


class MetaSettings(Settings):
    iterations: Count = 150
    learning_rate: Positive = 0.005
    tasks: Count = 16
    discount: Share = 0.9
    # The slots in a task's replay buffer, and the gradient steps on them after each slot.
    buffer: Annotated[Count, Field(le=1000)] = 8
    inner_steps: Count = 1
    first_order: bool = False


SETTINGS: dict[str, type[Settings]] = {"marl": MarlSettings, "meta-rl": MetaSettings, "ddpg": MetaSettings}
PROBLEM_OF = {"marl": "delivery", "meta-rl": "placement", "ddpg": "placement"}
