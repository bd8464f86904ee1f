"""The table of the learned solvers. A problem without a line here has none."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ..formulations.deferred import defer_imports
from ..formulations.errors import InputError
from .delivery import maa2c
from .marl import settings as marl
from .meta import settings as meta
from .placement import maml_ddpg
from .training_set import Settings, TrainingSet, training_mix

if TYPE_CHECKING:
    from .marl.learner import MarlLearner
    from .meta.joint import JointLearner
    from .meta.learner import MetaLearner

defer_imports(globals())


class Method(NamedTuple):
    """`learner` makes a `training.Learner`. `mix(rng)` draws a scenario's settings for the shipped policy, if any."""

    problem: str
    settings: type[Settings]
    mix: Callable[..., dict[str, Any]] | None
    learner: Callable[..., Any]

    def mixed_training_set(self) -> TrainingSet:
        if self.mix is None:
            raise InputError(f"this solver learns one scenario; name it, as in  cachegap train {self.problem}-small")
        return training_mix(self.problem, self.mix)


METHODS = {
    "marl": Method("delivery", marl.MarlSettings, marl.mixed_settings, MarlLearner),
    "meta-rl": Method("placement", meta.MetaSettings, meta.mixed_settings, MetaLearner),
    "ddpg": Method("placement", meta.MetaSettings, meta.mixed_settings, JointLearner),
    "maml-ddpg": Method("placement", maml_ddpg.MamlDdpgSettings, None, maml_ddpg.MamlDdpgLearner),
    "maa2c": Method("delivery", maa2c.Maa2cSettings, None, maa2c.Maa2cLearner),
}
