"""A published site, in real Chromium, with the network blocked."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from scripts.site_figures.generated import Generated, Reading
from support.sites import jitter, publish, serving

HOSTILE = "<img src=x onerror=alert(1)><b>&amp;\"'"
SPEED_UPS = {"cpu/numpy": 1, "cpu/numba": 8, "cuda/kernel": 100}
# `hopper` pairs its history from the fourth commit on. The one without a GPU measures every third commit.
SPARSE = f"plain {HOSTILE}"
MACHINES = {"ampere": "sm_80", "hopper": "sm_90", SPARSE: "none"}
COMMITS = 30


def reading(position, machine, case):
    if machine == SPARSE and position % 3 != 2:
        return Reading(status="absent")
    if case.kind == "cuda" and machine == SPARSE:
        return Reading(status="skipped", reason="no NVIDIA driver")
    speed = SPEED_UPS[case.device] * (2 if machine == "hopper" else 1)
    found = Reading(
        6e-8 * int(case.size) / speed * jitter(position), driver="550.1" if position < 20 else "580.2"
    )
    return (stencil if case.workload == "stencil" else total)(found, position, machine, case)


def stencil(found, position, machine, case):
    found = replace(found, seconds=found.seconds * 1.5, version="2") if position >= 6 else found
    if case.device == "cpu/numba" and position >= 15:
        found = replace(found, seconds=found.seconds * 1.25)
    if (case.device, machine, position) == ("cpu/numba", "hopper", 10):
        return replace(found, status="failed", reason=f"ValueError: {HOSTILE}")
    return replace(found, registers=40 if position < 12 else 64) if case.kind == "cuda" else found


def total(found, position, machine, case):
    if machine == "hopper" and position >= 3:
        creep = 1.012 ** min(10, max(0, position - 9)) if case.device == "cpu/numpy" else 1
        drift = 1 + 0.1 * (5 * position % 7) * (position < COMMITS - 1)
        found = replace(found, seconds=found.seconds * creep * drift, ratio=creep * jitter(position) ** 0.3)
    if (case.device, case.size, machine) == ("cuda/kernel", "1000000", "ampere") and position >= 27:
        return replace(found, status="wrong", reason=f"out {HOSTILE}")
    if (case.device, case.size) == ("cpu/numba", "10000") and position >= 22:
        return replace(found, error=3e-5)
    return found


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    params = (list(SPEED_UPS), ["float32", "float16"], ["10000", "1000000"])
    generated = Generated(
        tmp_path_factory.mktemp("published"), ["stencil", f"sum{HOSTILE}"], params, MACHINES
    )
    subjects = [f"Change {number}" for number in range(COMMITS)]
    subjects[14] = "=1+1"
    subjects[15] = f"Unroll </script>{HOSTILE}"
    commits = generated.make(subjects, reading)
    generated.configure(project=f"zoo {HOSTILE}", show_commit_url="https://example.invalid/commit/")
    publish(generated.folder)
    return SimpleNamespace(site=generated.folder / ".asv/html", commits=commits, hostile=HOSTILE)


@pytest.fixture(scope="session")
def served(published):
    """The site's address under a sub-path, on a loopback server."""
    with serving(published.site.parents[1]) as root:
        yield f"{root}.asv/html/"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="Playwright comes with the `dev` extra")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is absent: `apt install chromium`")
    with api.sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


class Visitor:
    def __init__(self, page, root):
        self.page, self.root, self.requests, self.troubles = page, root, [], []
        page.set_default_timeout(30_000)
        page.route("**/*", self._only_the_site)
        page.on("pageerror", lambda error: self.troubles.append(str(error)))
        page.on("console", lambda line: line.type == "error" and self.troubles.append(line.text))

    def open(self, query=""):
        self.page.goto(f"{self.root}index.html{query}")
        return self.settled()

    def settled(self):
        self.page.wait_for_selector("main[aria-busy=false]")
        return self.page

    def traces(self, chart=0):
        return self.page.locator(".chart").nth(chart).evaluate("chart => chart.data")

    def _only_the_site(self, route):
        self.requests.append(route.request.url)
        if route.request.url.startswith(self.root):
            route.continue_()
        else:
            self.troubles.append(f"asked for {route.request.url}")
            route.abort()


def visit(browser, published, **device):
    """Opens the site from its files. Any error on the page, or request beyond the site, fails the test."""
    with browser.new_context(**device) as context:
        own = Visitor(context.new_page(), f"{published.site.as_uri()}/")
        yield own
        assert own.troubles == []


@pytest.fixture
def visitor(browser, published):
    yield from visit(browser, published, viewport={"width": 1200, "height": 900})


@pytest.fixture
def phone(browser, published):
    yield from visit(
        browser, published, viewport={"width": 375, "height": 667}, has_touch=True, is_mobile=True
    )
