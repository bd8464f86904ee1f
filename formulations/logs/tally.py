"""The account of a reading, so that no row is left out in silence."""

from collections import Counter
from dataclasses import dataclass, field

from ..data.units import counted


@dataclass
class Tally:
    """`left_out` has, for each reason, the number of rows and the first of them. `doubts` counts rows that stay."""

    rows: int = 0
    readings: dict[str, list[str]] = field(default_factory=dict)
    left_out: dict[str, tuple[int, str]] = field(default_factory=dict)
    doubts: Counter[str] = field(default_factory=Counter)
    hosted: dict[bool, str] = field(default_factory=dict)

    def read(self, file: str, rows: int, how: str) -> None:
        self.rows += rows
        self.readings.setdefault(how, []).append(file)

    def leave_out(self, reason: str, rows: int, example: str) -> None:
        before, first = self.left_out.get(reason, (0, example))
        self.left_out[reason] = before + rows, first

    def reading_lines(self) -> list[str]:
        return [
            f"{files[0]}{f' and {len(files) - 1} more' if files[1:] else ''}: {how}"
            for how, files in self.readings.items()
        ]

    def loss_lines(self) -> list[str]:
        return [
            f"Left out {counted(rows, 'row')} {reason}; first {example}"
            for reason, (rows, example) in self.left_out.items()
        ]

    def doubt_lines(self) -> list[str]:
        lines = [f"{counted(rows, 'row')} {doubt}" for doubt, rows in self.doubts.most_common() if rows]
        if len(self.hosted) > 1:
            lines.append(
                f"{self.hosted[True]} logs the host and {self.hosted[False]} does not, so they share no items; "
                "--columns host=none joins them"
            )
        return lines
