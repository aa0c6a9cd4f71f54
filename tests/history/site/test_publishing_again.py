"""A tab that stays open, and a cache that keeps files, while the site is published again."""

import hashlib
import json
import os
import re
import shutil
from types import SimpleNamespace

import pytest

from scripts.site_figures.generated import Generated, Reading
from support.pages import cells_of, query_of
from support.sites import ONE_CASE, publish, serving

pytestmark = [pytest.mark.slow, pytest.mark.long]

MILLISECONDS = {"apple": 2, "berry": 3, "cherry": 5}


def publish_with(folder, workloads):
    def reading(position, machine, case):
        return Reading(1e-3 * MILLISECONDS[case.workload])

    for name in (".git", ".asv/results"):
        shutil.rmtree(folder / name, ignore_errors=True)
    Generated(folder, workloads, ONE_CASE, {"box": "none"}).make(["a", "b"], reading)
    publish(folder)


def case(workload):
    return f"{workload}_100_float32_cpu_numpy"


@pytest.fixture
def tab(browser, tmp_path):
    """It has no routes, which would switch the browser's cache off. Old files are kept there for long."""
    publish_with(tmp_path, ["berry", "cherry"])
    site = tmp_path / ".asv/html"
    for path in site.rglob("*"):
        os.utime(path, (1e9, 1e9))
    with serving(site) as root, browser.new_context() as context:
        yield SimpleNamespace(page=context.new_page(), root=root, site=site, folder=tmp_path)


def drawn(page, workload):
    page.locator("main[aria-busy=false] h1", has_text=case(workload)).wait_for()
    return page.locator(".chart").evaluate("chart => chart.data[1].y[0]")


@pytest.mark.parametrize("from_files", [False, True], ids=["served", "files"])
def test_a_tab_shows_the_clicked_case_after_a_publish_that_moves_it(tab, from_files):
    root = f"{tab.site.as_uri()}/" if from_files else tab.root
    tab.page.goto(f"{root}index.html?view=history&case={case('berry')}")
    assert drawn(tab.page, "berry") == 3
    publish_with(tab.folder, ["apple", "berry", "cherry"])
    tab.page.get_by_label("Case", exact=True).select_option(case("cherry"))
    assert drawn(tab.page, "cherry") == 5
    assert "published again" in tab.page.get_by_role("status").inner_text()
    tab.page.get_by_label("Case", exact=True).select_option(case("apple"))
    assert drawn(tab.page, "apple") == 2  # the cache has berry's data under this case's number
    assert tab.page.get_by_role("status").count() == 0


def test_a_page_from_the_cache_says_that_a_case_has_gone(tab):
    tab.page.goto(f"{tab.root}index.html?view=machines")
    tab.page.get_by_role("link", name=case("cherry")).wait_for()
    publish_with(tab.folder, ["apple"])
    tab.page.goto("about:blank")
    tab.page.goto(f"{tab.root}index.html?view=machines")
    tab.page.get_by_role("link", name=case("cherry")).click()
    tab.page.get_by_text("which is not here").wait_for()
    assert query_of(tab.page)["case"] == case("cherry")
    tab.page.get_by_role("link", name="Machines").click()
    assert cells_of(tab.page, case("apple"))[0] == "2 ms"


@pytest.mark.parametrize("status", [404, 200], ids=["missing", "front page"])
def test_a_server_that_keeps_the_old_page_gets_one_reload_and_then_a_message(tab, status):
    old, loads = (tab.site / "index.html").read_text(), []
    publish_with(tab.folder, ["apple"])
    tab.page.route(
        "**/data/**", lambda route: route.fulfill(status=status, content_type="text/html", body=old)
    )
    tab.page.route(
        "**/index.html", lambda route: (loads.append(1), route.fulfill(content_type="text/html", body=old))
    )
    tab.page.goto(f"{tab.root}index.html", wait_until="commit")
    assert "Reload the page" in tab.page.get_by_role("alert").inner_text()
    assert len(loads) == 2


def test_asvs_page_reloads_rather_than_read_a_file_of_another_publish(tab):
    """jQuery and MD5 come from CDNs, so the guard is given stand-ins for the little that it uses."""
    old = (tab.site / "index.json").read_text()
    guard = re.search(r"<script src=.dashboard/asv-guard.*?</script>", (tab.site / "asv.html").read_text())[0]
    publish_with(tab.folder, ["apple"])
    new = (tab.site / "index.json").read_text()
    sums = {text: hashlib.md5(text.encode()).hexdigest() for text in (old, new)}
    tab.page.add_init_script(f"""
        window.md5 = (text) => ({json.dumps(sums)})[text] ?? "other";
        window.$ = () => ({{ ajaxError() {{}}, modal() {{}}, text: (text) => (window.said = text) }});
        $.ajaxSetup = ({{ converters }}) => (window.parse = converters["text json"]);
    """)
    tab.page.route("**/asv.html", lambda route: route.fulfill(content_type="text/html", body=guard))
    tab.page.goto(f"{tab.root}asv.html")
    read = "text => { try { return parse(text).project } catch { return window.said } }"
    assert tab.page.evaluate(read, old) == "generated"
    with tab.page.expect_navigation():
        tab.page.evaluate("text => void setTimeout(parse, 0, text)", new)
    tab.page.wait_for_function("'parse' in window")
    assert "being published again" in tab.page.evaluate(read, new)
