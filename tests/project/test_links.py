"""Each link between the manual's pages, or into the source, leads somewhere."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
LINK = re.compile(r'(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)')


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them: of a heading's text without punctuation, and numbered where that repeats."""
    titles = [re.sub(r"\]\(.*?\)", "", title) for title in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)]
    counts = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{name}-{number}" if number else name for name, count in counts.items() for number in range(count)}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in LINK.findall(prose(page)):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_links_to_every_page():
    linked = {ROOT / name for name, _ in LINK.findall(prose(ROOT / "README.md"))}
    signposts = {ROOT / "docs" / name for name in ("index.md", "CHANGELOG.md")}  # They only lead to other pages.
    assert set(ROOT.glob("docs/**/*.md")) - signposts <= linked


def test_the_pages_that_the_source_points_to_exist():
    folders = ("formulations", "heuristics", "solvers", "rl", "evaluation")
    source = "".join(file.read_text(encoding="utf-8") for folder in folders for file in (ROOT / folder).rglob("*.py"))
    named = {ROOT / name for name in re.findall(r"docs/[\w/-]+\.md", source)}
    assert named and named <= set(PAGES)
