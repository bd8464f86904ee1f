"""The builder of delivery instances, and the keys that generated and logged scenarios share."""

from typing import Annotated, Any

from ..data.arrays import Ints
from ..data.fields import one_of
from ..workloads.scenario import Scenario
from ..workloads.topology import Sites
from ..workloads.traffic import Traffic
from .instance import COSTS, SHARING, DeliveryInstance, Probabilities, Requests

Sharing = Annotated[str, one_of("sharing", *SHARING)]


class DeliveryScenario(Scenario):
    sharing: Sharing = "xor"
    cost: Annotated[str, one_of("cost", *COSTS)] = "packets"

    def assemble(
        self,
        traffic: Traffic,
        warmup: int,
        probabilities: Probabilities | None,
        expires: Ints | None,
        sites: Sites | None,
        **metadata: Any,
    ) -> DeliveryInstance:
        """Here the users of `traffic` are the caches."""
        return DeliveryInstance(
            size=traffic.size,
            capacity=traffic.capacities(self.capacity, traffic.users, sites.capacity if sites else None),  # type: ignore[arg-type]
            requests=Requests(*traffic.one_by_one()),
            sharing=self.sharing,
            cost=self.cost,
            warmup=warmup,
            probabilities=probabilities,
            expires=expires,
            labels=traffic.labels,
            **metadata,
        )
