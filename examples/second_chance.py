"""A replacement policy, for any of the three problems.

cachegap compare delivery-small --solvers lru,examples/second_chance.py:SecondChance
"""


class SecondChance:
    """First in, first out, but an item that was hit goes round again, up to `chances` times."""

    def __init__(self, chances: int = 1) -> None:
        self.chances = chances
        self.queue: dict[int, int] = {}  # From the oldest item to the newest, with the chances that each has left.

    def hit(self, item: int) -> None:
        self.queue[item] = min(self.queue[item] + 1, self.chances)

    def admit(self, item: int, size: int) -> None:
        self.queue[item] = 0

    def evict(self) -> int:
        while left := self.queue.pop(oldest := next(iter(self.queue))):
            self.queue[oldest] = left - 1
        return oldest
