"""Every relative link of the README and the manual leads to a file, and to a heading if it names one."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from support.projects import ROOT, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links_of(page):
    inline = (child for token in tokens_of(page) for child in token.children or [])
    addresses = (token.attrGet("href") or token.attrGet("src") for token in inline)
    return [address for address in addresses if address and not urlsplit(address).scheme]


def anchors_of(page):
    """As GitHub makes them: without punctuation, and numbered from a heading's second use on."""
    tokens = tokens_of(page)
    headings = (tokens[at + 1].children for at, token in enumerate(tokens) if token.type == "heading_open")
    titles = ("".join(part.content for part in parts).lower() for parts in headings)
    counts = Counter(re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles)
    return {f"{anchor}-{at}" if at else anchor for anchor, count in counts.items() for at in range(count)}


def broken_links(page):
    def resolves(link):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    return [link for link in links_of(page) if not resolves(link)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_the_readme_lists_every_page():
    readme, *manual = PAGES
    assert set(manual) - {ROOT / urlsplit(link).path for link in links_of(readme)} == set()


def test_a_missing_file_heading_or_picture_is_found(tmp_path):
    write(tmp_path / "other.md", "# `asv find`, twice\n\n# asv find twice\n\n```\n# comment\n```\n")
    right = ["other.md#asv-find-twice", "other.md#asv-find-twice-1", "#top", "https://example.com/#any"]
    wrong = ["gone.md", "other.md#comment", "#bottom"]
    links = " ".join(f"[text]({link})" for link in right + wrong)
    write(tmp_path / "page.md", f"# Top\n\n| {links} |\n|---|\n\n![picture](gone.png) `[code](gone.txt)`\n")
    assert broken_links(tmp_path / "page.md") == [*wrong, "gone.png"]
