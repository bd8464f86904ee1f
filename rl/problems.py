"""The table of the learned solvers. A problem without a line here has none."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from ..formulations.deferred import defer_imports
from ..formulations.errors import InputError
from .training_set import Settings, TrainingSet, training_mix

if TYPE_CHECKING:
    from .maa2c import Maa2cLearner, Maa2cSettings
    from .maml_ddpg import MamlDdpgLearner, MamlDdpgSettings
    from .marl.learner import MarlLearner, MarlSettings
    from .marl.learner import mixed_settings as marl_mix
    from .meta.agent import MetaSettings
    from .meta.learner import JointLearner, MetaLearner
    from .meta.learner import mixed_settings as meta_mix

defer_imports(globals())


class Method(NamedTuple):
    """`learner` makes a `networks.Learner`. `mix(rng)` draws a scenario's settings for the shipped policy, if any."""

    problem: str
    settings: type[Settings]
    mix: Callable[..., dict[str, Any]] | None
    learner: Callable[..., Any]

    def mixed_training_set(self) -> TrainingSet:
        if self.mix is None:
            raise InputError(f"this solver learns one scenario; name it, as in  cachegap train {self.problem}-small")
        return training_mix(self.problem, self.mix)


METHODS = {
    "marl": Method("delivery", MarlSettings, marl_mix, MarlLearner),
    "meta-rl": Method("placement", MetaSettings, meta_mix, MetaLearner),
    "ddpg": Method("placement", MetaSettings, meta_mix, JointLearner),
    "maml-ddpg": Method("placement", MamlDdpgSettings, None, MamlDdpgLearner),
    "maa2c": Method("delivery", Maa2cSettings, None, Maa2cLearner),
}
