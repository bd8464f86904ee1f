"""When "policy or disk" can be asked, and when it is answered unasked."""

from fractions import Fraction

from ...formulations.delivery.instance import DeliveryInstance
from ...formulations.errors import InputError
from ...formulations.instance import Instance
from ..shares import read_share

QUICK_REQUESTS = 1_000_000
QUICK_SITES = 100
REPORTED_REQUESTS = 20_000_000
REPORTED_SITES = 1000


def has_separate_caches(instance: Instance) -> bool:
    return isinstance(instance, DeliveryInstance) and instance.sharing == "none"


def check_separate_caches(instance: Instance) -> None:
    if not has_separate_caches(instance):
        raise InputError("--target-miss and --sizing are for separate caches: the delivery problem with sharing=none")


def is_quick(instance: Instance, *, for_a_report: bool) -> bool:
    assert isinstance(instance, DeliveryInstance)
    requests, sites = (REPORTED_REQUESTS, REPORTED_SITES) if for_a_report else (QUICK_REQUESTS, QUICK_SITES)
    return len(instance.requests) <= requests and instance.caches <= sites


def read_target(given: float | str | None) -> float | None:
    target = None if given is None else read_share("the target miss ratio", given)
    if target is not None and target >= 1:
        raise InputError(f"the target miss ratio must be below 100%, not {given}")
    return target


def allowed_cost(target_miss: float, asked: int) -> int:
    return int(Fraction(f"{target_miss:.12g}") * asked)
