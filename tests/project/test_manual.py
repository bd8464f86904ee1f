"""The manual can be read as it stands, and says what the source says."""

import re
import runpy
from pathlib import Path

import pytest
from cachegap.formulations import build_model, load
from pydantic import BaseModel

DOCS = Path(__file__).parents[2] / "docs"
filled = runpy.run_path(str(DOCS / "generate.py"))["filled"]

each_page = pytest.mark.parametrize("page", sorted(DOCS.rglob("*.md")), ids=lambda page: str(page.relative_to(DOCS)))


@each_page
def test_generated_blocks_are_up_to_date(page):
    text = page.read_text(encoding="utf-8")
    markers = re.findall(r"^<!-- (\w+)", text, re.MULTILINE)
    assert set(markers[::2]) <= {"api", "text", "table"} and markers[1::2] == ["end"] * len(markers[::2])
    assert text == filled(text), "run `python docs/generate.py`"


@each_page
def test_a_page_is_plain_markdown(page):
    directives = re.findall(r"^```\{.*|^\.\. \w+::.*|.*::$|:\w+:`.*", page.read_text(encoding="utf-8"), re.MULTILINE)
    assert not directives


@pytest.mark.parametrize(
    ("problem", "settings", "fields"),
    [
        ("placement", {}, {"uncacheable": [0]}),
        ("routing", {"peer_limit": "50%"}, {"uncacheable": [0], "pinned": [[], [], []]}),
        ("delivery", {"sharing": "none", "ttl": 3}, {"updates": [0] * 120}),
        ("hierarchy", {"ttl": 3}, {"updates": [0] * 100}),
    ],
)
def test_a_problems_page_names_every_component_of_its_model(problem, settings, fields):
    model = build_model(load(f"{problem}-small", settings=settings).replace(**fields))
    section = (DOCS / f"{problem}.md").read_text(encoding="utf-8").split("## The Pyomo model")[1].split("\n## ")[0]
    assert set(model.component_map()) <= set(re.findall(r"`(\w+)[`[]", section))


def test_a_block_is_replaced_and_the_rest_is_kept(monkeypatch):
    class Keys(BaseModel):
        """Some keys.

        - `users`, `zipf`: how many, and how skewed.
        - `rate` (`"1 kbit/s"`): how fast.
        """

        users: int
        zipf: float = 0.8
        rate: float = 1000

    class Cache:
        """A cache."""

        def get(self, item: int, *, default: object = Keys, tries: int = 2):
            """Looks up::

            cache[item]
            """

    for name, value in {"Keys": Keys, "Cache": Cache, "NAMES": {"a": {"x": "p q", "y": ["r"]}}}.items():
        monkeypatch.setattr(runpy, name, value, raising=False)

    def block(marker):
        before, after = f"Before\n<!-- {marker} -->\n", "<!-- end -->\nAfter\n"
        return filled(f"{before}stale\n{after}").removeprefix(before).removesuffix(after).strip().splitlines()

    assert block("text: runpy.Keys")[2:] == [
        "- `users`, `zipf` (default 0.8): how many, and how skewed.",
        '- `rate` (default `"1 kbit/s"`): how fast.',
    ]
    assert list(filter(None, block("api: runpy.Cache get"))) == [
        *("### `Cache`", "A cache.", "#### `Cache.get`"),
        *("```python", "get(item, *, default=..., tries=2)", "```", "Looks up:", "cache[item]"),
    ]
    assert block("table: runpy.NAMES A B C") == [
        "| A | B | C |",
        "|---|---|---|",
        "| a | x | `p`, `q` |",
        "|  | y | `r` |",
    ]
