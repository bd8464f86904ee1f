"""What to tell the user about an instance: its size, and whether it leaves anything to decide."""

import numpy as np

from ..data.arrays import exact_sum
from ..data.units import counted, show_bytes
from ..instance import Instance


def remarks(instance: Instance, items: int | None = None) -> list[str]:
    """The first `items` are the catalogue: by default, all."""
    trivial = instance.why_trivial()
    return network_remarks(instance, items) + ([trivial] if trivial else [])


def network_remarks(instance: Instance, items: int | None = None) -> list[str]:
    """Those that the catalogue and the caches settle, whatever is asked for."""
    items = items or instance.items
    total, least, most = exact_sum(instance.size[:items]), int(instance.capacity.min()), int(instance.capacity.max())
    sized = total > items
    span = " to ".join(show_bytes(end) if sized else counted(end, "item") for end in sorted({least, most}))
    share = 100 * instance.capacity.mean() / total
    part = f"{share:.3g}% of" if share < 999 else f"{share / 100:,.0f} times"
    lines = [
        f"{instance.problem}: {counted(items, 'item')}{f', {show_bytes(total)} in all' if sized else ' of size 1'}; "
        f"{counted(instance.caches, 'cache')} of {span} ({part} the catalogue)"
    ]
    too_large = np.flatnonzero(instance.size > most)
    if len(too_large) == instance.items:
        unit = " (a capacity without a unit is in bytes)" if sized else ""
        return [*lines, f"No item fits in any cache{unit}, so there is nothing to decide"]
    if len(too_large):
        lines.append(
            f"{counted(len(too_large), 'item')} larger than every cache will always miss, "
            f"first {instance.label('items', int(too_large[0]))!r}"
        )
    if least >= total:
        lines.append("Everything fits in every cache, so no item competes for room; try a smaller capacity")
    return lines
