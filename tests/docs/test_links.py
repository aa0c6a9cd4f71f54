"""Every link between the pages, and every mention of one in the code, leads to a file and to its heading."""

import re
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from support.projects import ROOT, write

README = ROOT / "README.md"
MANUAL = sorted((ROOT / "docs").glob("*.md"))
BESIDE_THE_CODE = sorted(page for folder in ("kernels", "scripts") for page in (ROOT / folder).rglob("*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *MANUAL, *BESIDE_THE_CODE]

SOURCE_FOLDERS = [".ci", ".github", "benchmarks", "examples", "hooks", "kernels", "scripts"]
MENTION = re.compile(r"(?<![\w-])(?:docs|kernels|scripts)/[\w/-]+\.(?:md|json)(?:#[\w-]+)?")


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links_of(page):
    inline = (child for token in tokens_of(page) for child in token.children or [])
    addresses = (token.attrGet("href") or token.attrGet("src") for token in inline)
    return [address for address in addresses if address and not urlsplit(address).scheme]


@cache
def anchors_of(page):
    """As GitHub makes them: without punctuation, and numbered from a heading's second use on."""
    tokens = tokens_of(page)
    headings = (tokens[at + 1].children for at, token in enumerate(tokens) if token.type == "heading_open")
    titles = ("".join(part.content for part in parts).lower() for parts in headings)
    counts = Counter(re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles)
    return {f"{anchor}-{at}" if at else anchor for anchor, count in counts.items() for at in range(count)}


def target_of(link, page):
    path = unquote(urlsplit(link).path)
    return (page.parent / path).resolve() if path else page


def resolves(link, page):
    target, anchor = target_of(link, page), unquote(urlsplit(link).fragment)
    return target.exists() and (not anchor or anchor in anchors_of(target))


def broken_links(page):
    return [link for link in links_of(page) if not resolves(link, page)]


def linked_from(page):
    return {target_of(link, page) for link in links_of(page)}


def broken_mentions(file):
    """A comment, a message or a template names a page by its path from the repository's root."""
    mentions = MENTION.findall(file.read_text(errors="replace"))
    return [mention for mention in mentions if not resolves(mention, README)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_the_readme_lists_every_page():
    assert set(MANUAL) - linked_from(README) == set()


def test_every_page_beside_the_code_can_be_reached():
    assert len(BESIDE_THE_CODE) > 1
    assert set(BESIDE_THE_CODE) - linked_from(README) - linked_from(ROOT / "kernels/README.md") == set()


def test_every_page_that_the_code_mentions_exists():
    paths = [*ROOT.iterdir(), *(path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*"))]
    files = [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
    assert {file: broken for file in files if (broken := broken_mentions(file))} == {}


def test_a_mention_of_a_missing_page_or_heading_is_found(tmp_path):
    write(tmp_path / "code.py", "# See docs/gate.md#verdicts, docs/gate.md#gone and docs/gone.md.")
    assert broken_mentions(tmp_path / "code.py") == ["docs/gate.md#gone", "docs/gone.md"]


def test_a_missing_file_heading_or_picture_is_found(tmp_path):
    write(tmp_path / "other.md", "# `asv find`, twice\n\n# asv find twice\n\n```\n# comment\n```\n")
    right = ["other.md#asv-find-twice", "other.md#asv-find-twice-1", "#top", "https://example.com/#any"]
    wrong = ["gone.md", "other.md#comment", "#bottom"]
    links = " ".join(f"[text]({link})" for link in right + wrong)
    write(tmp_path / "page.md", f"# Top\n\n| {links} |\n|---|\n\n![picture](gone.png) `[code](gone.txt)`\n")
    assert broken_links(tmp_path / "page.md") == [*wrong, "gone.png"]
