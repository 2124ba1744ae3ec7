"""The manual's pages and the examples in them, so that tests can run those."""

from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


@cache
def tokens(page):
    """In the order of the page, with those within a line of text too."""
    outer = MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for one in outer for token in (one, *(one.children or ()))]


def blocks(page, *languages):
    return [token for token in tokens(page) if token.type == "fence" and token.info in languages]


def examples(name, language):
    found = [block.content for block in blocks(DOCS / name, language)]
    assert found
    return found


def assert_printed(shown, printed):
    """Each line that a page shows is in the output, however the page has wrapped it. Three dots leave lines out."""
    for line in shown.splitlines():
        assert line == "..." or " ".join(line.split()) in " ".join(printed.split()), f"{line}\nis not in\n{printed}"
