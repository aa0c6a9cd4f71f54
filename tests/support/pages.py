"""Reading the dashboard as a browser shows it."""

import csv
from pathlib import Path
from urllib.parse import parse_qs, urlsplit


def query_of(page):
    return {name: values[0] for name, values in parse_qs(urlsplit(page.url).query).items()}


def texts_of(locator):
    return [" ".join(text.replace("\u00d7", "x").split()) for text in locator.all_inner_texts()]


def cells_of(within, heading):
    """The cells of the row with this heading, in a page or in one of its tables."""
    page = getattr(within, "page", within)
    row = within.get_by_role("row").filter(has=page.get_by_role("rowheader", name=heading, exact=True))
    return texts_of(row.get_by_role("cell"))


def lines_of(page):
    return texts_of(page.locator(".cause > summary"))


def downloaded(page, caption):
    with page.expect_download() as download:
        page.get_by_role("button", name=f"Download CSV: {caption}").click()
    with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
