"""Typing, clicking and zooming, and charts that stay readable."""

import pytest

from scripts.site_figures.generated import Generated, Reading
from support.pages import query_of, texts_of
from support.sites import publish

pytestmark = [pytest.mark.slow, pytest.mark.long]

HISTORY = "?view=history&case=stencil_1000000_float32_cpu_numba&machine=hopper"
SCREENS = pytest.mark.parametrize("width", [1200, 375])
LONG_SIZES = [f"{number}00x300x400" + "x1" * 22 for number in range(1, 7)]
VARIANTS = ["cpu/numpy", *(f"cuda/variant-{number}" for number in range(9))]


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """The last of many variants is the fastest, and only the later ones have float64."""

    def reading(position, machine, case):
        place = VARIANTS.index(case.device)
        return Reading(1e-3 * 0.5**place, status="absent" if case.dtype == "float64" and place < 5 else "ok")

    folder = tmp_path_factory.mktemp("crowded")
    Generated(folder, ["gemm"], (VARIANTS, ["float32", "float64"], LONG_SIZES), {"box": "sm_90"}).make(
        "a", reading
    )
    publish(folder)
    return f"{folder.as_uri()}/.asv/html/"


def is_on_screen(locator):
    box, screen = locator.bounding_box(), locator.page.viewport_size
    right, bottom = box["x"] + box["width"], box["y"] + box["height"]
    return min(box["x"], box["y"]) >= 0 and right <= screen["width"] and bottom <= screen["height"] + 1


@pytest.mark.parametrize("ending", [None, "Enter", "Tab"])
def test_typing_in_a_closed_drop_down_picks_the_whole_word(visitor, ending):
    page = visitor.open("?view=machines")
    steps = page.evaluate("history.length")
    page.get_by_label("Variant", exact=True).press_sequentially("cpu/nump", delay=120)
    if ending:
        page.keyboard.press(ending)
    page.wait_for_url("**/*device=*")
    assert query_of(visitor.settled())["device"] == "cpu/numpy"
    assert page.evaluate("history.length") == steps + 1
    assert page.evaluate("document.activeElement.id") == (
        "filter-dtype" if ending == "Tab" else "filter-device"
    )


@SCREENS
def test_a_clicked_point_is_described_on_the_screen_with_its_spread_and_its_error(visitor, width):
    visitor.page.set_viewport_size({"width": width, "height": 600})
    page = visitor.open(HISTORY)
    box = page.locator(".chart .scatterlayer .point").nth(20).bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    said = page.locator(".picked > div")
    said.wait_for()
    assert is_on_screen(said)
    assert "ms · quartiles 6." in texts_of(said)[0] and "error 1.0e-7" in texts_of(said)[0]


def test_folds_and_sorting_outlast_a_change_of_tab_and_a_reload(visitor):
    page = visitor.open()
    page.locator(".cause .change").nth(1).click()
    page.get_by_role("link", name="Variants").click()
    visitor.settled().get_by_text("Every result").click()
    table = page.get_by_role("region", name="Results")
    table.get_by_role("button", name="Time", exact=True).click()
    order = table.get_by_role("rowheader").all_inner_texts()
    page.get_by_role("link", name="Regressions").click()
    assert visitor.settled().locator(".cause").evaluate_all("all => all.findIndex(each => each.open)") == 1
    page.reload()
    visitor.settled().get_by_role("link", name="Variants").click()
    visitor.settled()
    assert table.get_by_role("rowheader").all_inner_texts() == order


def test_a_zoomed_history_names_its_commits(visitor, published):
    page = visitor.open(HISTORY)
    before = page.locator(".chart .xtick").all_text_contents()
    points = page.locator(".chart .scatterlayer .point")
    first, last = (points.nth(index).bounding_box() for index in (1, 3))
    page.mouse.move(first["x"] - 5, first["y"] - 40)
    page.mouse.down()
    page.mouse.move(last["x"] + 12, first["y"] - 40, steps=5)
    page.mouse.up()
    page.locator(".chart .xtick", has_text=published.commits[2][:8]).wait_for()
    labels = page.locator(".chart .xtick").all_text_contents()
    assert [label[:8] for label in labels] == [commit[:8] for commit in published.commits[1:4]]
    page.wait_for_timeout(500)  # or the drag would count as a first click
    page.mouse.dblclick(first["x"] + 200, first["y"] - 40)
    page.locator(".chart .xtick", has_text=published.commits[0][:8]).wait_for()
    assert page.locator(".chart .xtick").all_text_contents() == before


@SCREENS
def test_the_winner_and_its_lead_are_on_the_first_screen_and_long_names_leave_a_plot(visitor, crowded, width):
    visitor.root = crowded
    visitor.page.set_viewport_size({"width": width, "height": 740})
    page = visitor.open("?view=variants")
    cells = page.locator("tbody tr").first.get_by_role("cell")
    assert texts_of(cells)[:3] == ["cuda/variant-8 ★", "1.95 µs", "2x"]
    assert all(map(is_on_screen, cells.all()[:3]))
    assert page.locator(".scroll").evaluate("node => node.scrollWidth <= node.clientWidth")
    plot = page.locator(".nsewdrag").bounding_box()
    assert min(plot["width"], plot["height"]) > 200
    assert page.get_by_role("list", name="Size").get_by_role("listitem").all_inner_texts() == LONG_SIZES


def test_a_variant_has_one_colour_in_every_view_and_under_every_filter(visitor, crowded):
    def colour(query):
        visitor.open(query)
        return next(each["marker"]["color"] for each in visitor.traces() if "variant-8" in each["name"])

    visitor.root = crowded
    queries = ["?view=variants", "?view=variants&dtype=float64", "?view=roofline&device=cuda/variant-8"]
    assert len(set(map(colour, queries))) == 1


@SCREENS
def test_the_caches_are_named_apart_from_their_lines(visitor, width):
    visitor.page.set_viewport_size({"width": width, "height": 740})
    chart = visitor.open("?view=roofline&machine=ampere").locator(".chart").first
    assert chart.locator(".legendtext").all_text_contents()[:2] == ["L2", "memory"]
    assert len({trace["line"]["dash"] for trace in visitor.traces()[:2]}) == 2
    assert chart.locator(".annotation").count() == 0
