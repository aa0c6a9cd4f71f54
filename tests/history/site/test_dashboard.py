import json
import re

import pytest

from scripts.site_figures.generated import Generated, Reading
from support.pages import cells_of, downloaded, lines_of, query_of
from support.repositories import RIGHT
from support.sites import ONE_CASE, data_of, publish, small_history

pytestmark = [pytest.mark.slow, pytest.mark.long]

CASE = "stencil_1000000_float32_cpu_numba"
HISTORY = f"?view=history&case={CASE}&machine=hopper"
VIEWS = ["", "?view=history", "?view=variants", "?view=roofline", "?view=machines"]


@pytest.mark.parametrize("screen", [(1200, 700), (375, 667)], ids=["desktop", "phone"])
def test_the_first_screen_names_each_cause_in_one_line(visitor, published, screen):
    visitor.page.set_viewport_size(dict(zip(("width", "height"), screen, strict=True)))
    page, short = visitor.open(), [each[:8] for each in published.commits]
    assert page.locator("h1").inner_text() == "4 open regressions"
    assert [line.replace(published.hostile, "") for line in lines_of(page)] == [
        f"✕ wrong answer sum, cuda/kernel 2 cases on ampere at {short[27]} Change 27",
        f"≠ less accurate sum, cpu/numba 2 cases on 3 machines at {short[22]} Change 22",
        f"↗ 13% slower sum, cpu/numpy 4 cases on hopper over 10 commits, {short[10]} to {short[19]}, "
        "none of them over the threshold",
        f"▲ 25% slower stencil, cpu/numba 4 cases on 3 machines (25% to 27% slower) "
        f"at {short[15]} Unroll </script>",
    ]
    third = page.locator(".cause").nth(2).bounding_box()
    assert third["y"] + third["height"] <= screen[1]
    commit = page.get_by_role("link", name=short[15]).get_attribute("href")
    assert commit == f"https://example.invalid/commit/{published.commits[15]}"
    assert [url.rpartition("/")[2] for url in visitor.requests if re.search("/data/|plotly", url)] == [
        "overview.js"
    ]


def test_a_kind_is_a_filter_and_a_cause_opens_to_its_command_and_cases(visitor, published):
    page = visitor.open()
    page.get_by_label("Kind").select_option(label="Creep")
    assert len(lines_of(visitor.settled())) == 1
    page.get_by_text("13% slower").click()
    command = page.locator(".command").inner_text()
    assert command.startswith(f"kernelwatch explain {published.commits[9][:10]} {published.commits[19][:10]}")
    assert page.locator(".spark").count() == 4


def test_a_failure_on_a_machine_that_has_gone_is_set_aside_once_a_similar_one_passes(visitor, tmp_path):
    def reading(position, machine, case):
        return Reading(status="ok" if machine == "usual" else ["ok", "failed", "absent"][position])

    Generated(tmp_path, ["kernel"], ONE_CASE, {"rare": "none", "usual": "none"}).make(
        ["a", "b", "c"], reading
    )
    publish(tmp_path)
    visitor.root = f"{tmp_path.as_uri()}/.asv/html/"
    page = visitor.open()
    assert page.locator("h1").inner_text() == "No open regressions"
    page.get_by_text("1 failure that a similar machine has since passed").click()
    page.locator(".cause").get_by_text("not running").wait_for()


def test_a_history_has_its_spread_its_error_and_its_marks(visitor):
    page = visitor.open(HISTORY)
    assert page.locator("h1").inner_text() == CASE
    assert page.title().startswith(f"{CASE} · History")
    band, medians, errors, *marks = visitor.traces()
    assert [x for x in medians["x"] if x is not None] == [x for x in range(30) if x != 10]
    assert [medians["x"][index - 1] for index, x in enumerate(medians["x"]) if x is None] == [5, 9, 29]
    assert medians["y"][0] == pytest.approx(3.71, abs=0.01)  # ms
    assert band["y"][0] < medians["y"][0] < band["y"][11]
    assert (errors["yaxis"], errors["y"][0]) == ("y2", 1e-7)
    assert {mark["name"]: mark["x"] for mark in marks} == {
        "New version": [6],
        "Failure": [10],
        "Driver update": [20],
    }
    assert "550.1 to 580.2" in page.get_by_role("region", name="Events").inner_text()
    assert page.locator(".chart .scatterlayer .point").count() > 30

    for label, amount in {"GB/s": 12e6, "GFLOP/s": 14e6}.items():
        page.get_by_label("Show").select_option(label=label)
        visitor.settled()
        assert visitor.traces()[1]["y"][0] == pytest.approx(amount / medians["y"][0] / 1e6)


def test_the_suspects_of_a_regression_are_shaded_and_captioned(visitor, published):
    page = visitor.open("?kind=creep")
    page.locator(".cause .what a").click()
    (shade,) = visitor.settled().locator(".chart").evaluate("chart => chart.layout.shapes")
    assert (shade["x0"], shade["x1"]) == (9.5, 19.5)
    assert "13% slower over 10 commits" in page.get_by_role("list", name="Shaded ranges").inner_text()


def test_a_history_is_paired_where_it_can_be_and_plain_on_request(visitor):
    def since_the_creep():
        line = visitor.traces()[1]
        values = [y for x, y in zip(line["x"], line["y"], strict=True) if x and x >= 20]
        return max(values) / min(values)

    page = visitor.open("?view=history&machine=hopper&device=cpu/numpy")
    band, line = visitor.traces()[:2]
    assert since_the_creep() < 1.01
    assert sorted(x for x in line["x"] if x is not None) == list(range(30))  # the earlier, plain points too
    at_last = [y for x, y in zip(band["x"], band["y"], strict=True) if x == 29]
    assert max(at_last) / min(at_last) == pytest.approx(1.026, abs=0.002)
    page.get_by_label("Times").select_option("plain")
    visitor.settled()
    assert since_the_creep() > 1.4


def test_compiled_figures_have_a_history_and_a_wrong_answer_is_called_one(visitor):
    page = visitor.open("?view=history&case=stencil_10000_float32_cuda_kernel")
    page.get_by_label("Show").select_option(label="Registers")
    visitor.settled()
    assert (visitor.traces()[1]["name"], visitor.traces()[1]["y"][10:14]) == (
        "kernel for sm_90",
        [40, 40, 64, 64],
    )
    events = visitor.open("?view=history").get_by_role("region", name="Events").inner_text()
    assert "Wrong answer" in events and "Failure" not in events


def test_a_tap_on_a_point_says_what_it_is_and_stays_on_the_site(phone, published):
    page = phone.open(HISTORY)
    point = page.locator(".chart .scatterlayer .point").nth(20)
    point.scroll_into_view_if_needed()
    box = point.bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert re.search(r"Change 2\d.*hopper: 7", page.locator(".picked > div").inner_text(), re.DOTALL)
    assert page.url.startswith(phone.root)


def test_another_size_keeps_the_workload_and_sets_no_filter(visitor, published):
    page = visitor.open()
    page.locator(".cause .what a").nth(1).click()
    visitor.settled().get_by_label("Size").select_option("1000000")
    visitor.settled().get_by_label("Precision").select_option("float32")
    name = f"sum{published.hostile}_1000000_float32_cpu_numba"
    assert visitor.settled().locator("h1").inner_text() == name
    page.get_by_role("link", name="Regressions").click()
    assert visitor.settled().locator("h1").inner_text() == "4 open regressions"
    page.get_by_role("link", name="History").click()
    assert visitor.settled().locator("h1").inner_text() == name


def test_back_returns_to_the_same_folds_order_and_scrolling(visitor):
    page = visitor.open("?view=variants")
    page.get_by_text("Every result").click()
    table = page.get_by_role("region", name="Results")
    table.get_by_role("button", name="Time", exact=True).click()
    order, last = table.get_by_role("rowheader").all_inner_texts(), table.get_by_role("link").last
    last.scroll_into_view_if_needed()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    before = last.bounding_box()
    last.click()
    visitor.settled().go_back()
    table.wait_for()
    visitor.settled()
    assert table.get_by_role("rowheader").all_inner_texts() == order
    assert page.evaluate("scrollY") > 0 and last.bounding_box() == pytest.approx(before, abs=1)


def test_an_unknown_value_is_named(visitor):
    assert visitor.open("?view=Variants").locator("h1").inner_text() == "Which variant is fastest?"
    assert visitor.page.get_by_role("status").count() == 0
    for query in [
        "view",
        "branch",
        "kind",
        "dtype",
        "where.block",
        "view=history&case",
        "view=history&metric",
    ]:
        assert "“nonesuch”" in visitor.open(f"?{query}=nonesuch").get_by_role("status").inner_text()


def test_a_table_sorts_by_value_copies_in_columns_and_downloads(visitor):
    page = visitor.open(HISTORY)
    page.get_by_text("Every measurement").click()
    table = page.get_by_role("region", name="Measurements")
    for _ in range(2):
        table.get_by_role("button", name="Plain", exact=True).press("Enter")
    rows = downloaded(page, "Measurements")
    times = [float(row["Plain (seconds)"]) for row in rows[:-1]]
    assert times == sorted(times, reverse=True) and len(times) == 29
    assert float(rows[0]["GB/s"]) == pytest.approx(12e-3 / times[0], rel=1e-4)
    assert "'=1+1" in [row["Subject"] for row in rows]
    table.evaluate("node => node.scrollTo(0, 300)")
    assert table.get_by_role("columnheader").first.bounding_box()["y"] == pytest.approx(
        table.bounding_box()["y"], abs=2
    )

    select = "node => (getSelection().selectAllChildren(node), getSelection().toString())"
    copied = visitor.open("?view=variants").locator("table").evaluate(select)
    assert [line.count("\t") for line in copied.strip().splitlines()] == [4] * 9


def test_variants_are_shown_as_speed_ups_and_against_size(visitor):
    page = visitor.open("?view=variants&machine=hopper&workload=stencil&dtype=float32")
    assert cells_of(page, "stencil 1000000 float32") == [
        "cuda/kernel ★",
        "450 µs",
        "15.6x",
        "cpu/numba 15.6x slower · cpu/numpy 100x slower",
    ]
    page.get_by_text("A column for each variant").click()
    table = page.get_by_role("region", name="Times by variant")

    def speed_ups():
        table.wait_for()
        return [re.sub(" ±[34]%", "", cell) for cell in cells_of(table, "stencil 1000000 float32")]

    assert speed_ups() == ["45 ms 1x", "7.03 ms 6.4x", "450 µs 100x ★"]
    page.get_by_label("Speed-up over").select_option("cpu/numba")
    visitor.settled()
    assert speed_ups() == ["45 ms 0.156x", "7.03 ms 1x", "450 µs 15.6x ★"]
    assert page.locator(".chart .xtick").all_text_contents() == ["10000", "1000000"]
    page.get_by_label("Size", exact=True).select_option("10000")
    assert visitor.settled().locator(".chart").count() == 0  # one point is no chart


def test_a_star_is_only_for_a_clear_win(visitor, tmp_path):
    def reading(position, machine, case):
        if case.device == "cpu/numpy":
            return Reading(status="absent" if case.workload == "alone" else "ok")
        status = "absent" if case.workload == "old" and position else "ok"
        notes = ("other processes kept the machine busy",) * (case.workload == "disturbed")
        return Reading(0.97e-3 if case.workload == "tie" else 0.5e-3, status=status, notes=notes)

    params = (["cpu/numpy", "cpu/numba"], ["float32"], ["100"])
    Generated(tmp_path, ["alone", "clear", "disturbed", "old", "tie"], params, {"box": "none"}).make(
        "a" * 13, reading
    )
    publish(tmp_path)
    visitor.root = f"{tmp_path.as_uri()}/.asv/html/"
    rows = visitor.open("?view=variants").locator("tbody tr").all_inner_texts()
    assert [row.split()[0] for row in rows if "★" in row] == ["clear"]
    assert "disturbed" in rows[2] and "12 commits old" in rows[3]
    assert [row.split()[0] for row in rows if "no clear win" in row] == ["disturbed", "old", "tie"]


def test_the_roofline_puts_the_worst_first_with_its_bound_and_each_dtype_under_its_own_roof(visitor):
    page = visitor.open("?view=roofline&machine=ampere&workload=stencil")
    rows = downloaded(page, "Share of the roofline")
    assert (rows[0]["Case"], rows[0]["Bound by"]) == ("stencil_10000_float32_cpu_numpy", "L2")
    last = rows[5]  # 12 MB in 0.9 ms, under a roof of 20 GB/s
    assert (float(last["Of the roof"]), last["Bound by"]) == (pytest.approx(2 / 3, rel=0.01), "memory")
    assert float(last["FLOP per byte"]) == pytest.approx(14 / 12, rel=1e-4)
    assert {row["Of the roof"] for row in rows[6:]} == {"no ceiling"}
    assert page.locator("h2").all_inner_texts() == ["cpu: cpu device", "cuda: cuda device"]
    cache, memory, points = visitor.traces(chart=1)
    assert (cache["x"][1], memory["x"][1], memory["y"][1]) == (2, 10, 200)
    assert points["y"] == [pytest.approx(15.6, rel=0.01)] * 2  # without the two of float16


def test_machines_are_chosen_and_compared_by_variant_with_their_failures(visitor, published):
    def speeds():
        rows = downloaded(visitor.settled(), "Speed by variant")
        cuda = (row for row in rows if row["Variant"] == "cuda/kernel" and row["Speed"])
        return {row["Machine"]: (round(float(row["Speed"]), 2), row["Over"], row["Failed"]) for row in cuda}

    page = visitor.open("?view=machines")
    assert speeds() == {"hopper": (1, "hopper", "0"), "ampere": (0.5, "hopper", "2")}
    assert "wrong answer" in cells_of(page, f"sum{published.hostile}_1000000_float32_cuda_kernel")
    page.get_by_label("Baseline").select_option(f"plain {published.hostile}")
    assert speeds()["ampere"] == (0.5, "hopper", "2")  # the baseline has no GPU
    page.get_by_label("Baseline").select_option("ampere")
    assert speeds()["hopper"] == (2, "ampere", "0")
    page.get_by_role("checkbox", name="hopper").click()
    assert list(speeds()) == ["ampere"]


def test_filters_live_in_the_address_under_a_sub_path(visitor, served):
    visitor.root = served
    page = visitor.open()
    page.get_by_label("Machine").select_option("hopper")
    visitor.settled().get_by_label("Size").select_option("10000")
    assert query_of(visitor.settled()) == {"machine": "hopper", "size": "10000"}
    page.reload()
    assert visitor.settled().get_by_text("In 6 of 12 cases on 1 machine").is_visible()
    page.go_back()
    page.get_by_text("In 10 of 24 cases on 1 machine").wait_for()
    assert visitor.open(HISTORY).locator(".chart .scatterlayer").count() > 0
    assert "No case matches" in visitor.open("?view=history&case=renamed").inner_text("main")


def test_everything_can_be_reached_by_keyboard(visitor):
    page = visitor.open()
    for key in ["Tab", "Tab", "Enter"]:
        page.keyboard.press(key)
    assert query_of(visitor.settled()) == {"view": "history"}
    for key in ["Tab"] * 10 + ["ArrowDown"]:
        page.keyboard.press(key)
    assert query_of(visitor.settled())["machine"] == "ampere"
    assert page.evaluate("document.activeElement.id") == "filter-machine"
    for _ in range(30):
        if page.evaluate("document.activeElement.textContent") != "Every measurement":
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.get_by_role("region", name="Measurements").wait_for()
    assert page.get_by_role("region", name="Measurements").get_by_role("row").count() == 31


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_fits_a_phone_and_users_text_stays_text(visitor, published, view):
    visitor.page.set_viewport_size({"width": 360, "height": 740})
    page = visitor.open(view)
    for summary in page.locator("summary").all():
        summary.press("Enter")
    assert page.locator(".number").evaluate_all(
        "all => all.every(each => getComputedStyle(each).whiteSpace == 'nowrap')"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("img, b, .chart a, .chart tspan[style*=bold]").count() == 0
    assert published.hostile in page.inner_text("#project")
    assert published.hostile in page.inner_text("main")
    if view in ("?view=variants", "?view=machines"):
        assert published.hostile in "".join(
            page.locator(".chart text, .speeds dt").all_text_contents() + page.locator("h3").all_inner_texts()
        )


def test_lines_differ_in_more_than_colour(visitor):
    visitor.open(f"?view=history&case={CASE}")
    lines = [trace for trace in visitor.traces() if trace.get("showlegend") and "line" in trace]
    assert (
        len({trace["line"]["dash"] for trace in lines})
        == len({trace["marker"]["symbol"] for trace in lines})
        == 3
    )


def test_asvs_own_pages_get_no_markup_from_a_name(published):
    index = json.loads((published.site / "index.json").read_text())
    names = json.dumps([index["benchmarks"], index["machines"], index["params"]])
    assert "img src" in names and "Img Src" in names
    assert "<" not in names


def test_a_link_in_asvs_form_leads_to_asvs_own_page(visitor):
    link = "index.html#suite.Stencil.time_forward?machine=ampere"
    visitor.page.route(
        "**/asv.html", lambda route: route.fulfill(content_type="text/html", body="asv's page")
    )
    visitor.page.goto(visitor.root + link, wait_until="commit")
    visitor.page.get_by_text("asv's page", exact=True).wait_for()
    assert visitor.page.url == visitor.root + link.replace("index.html", "asv.html")


def test_a_further_axis_is_a_filter_and_an_observers_metric_a_chart(visitor, repo):
    repo.configure("""
    class Tiled(_Toy):
        param_names = (*_Toy.param_names, "view")  # also a name that the address uses
        params = (["cpu/numpy"], ["float64"], ["100"], [1, 2])
        def time_forward(self, device, dtype, size, view):
            self.require("toy").double(self.x, self.y)
    """)
    repo.commit(RIGHT)
    repo.asv("run"), repo.asv("publish")
    visitor.root = f"{repo.folder.as_uri()}/.asv/html/"
    page = visitor.open("?view=history")
    page.get_by_label("view", exact=True).select_option("2")
    assert visitor.settled().locator("h1").inner_text() == "tiled_100_float64_cpu_numpy_view2"
    assert query_of(page) == {"view": "history", "case": "tiled_100_float64_cpu_numpy_view2"}

    page.get_by_label("Show").select_option(label="First call")
    visitor.settled()
    (stored,) = data_of(repo.folder / ".asv/html", "case-1")["series"][0]["metrics"]["first_call"]
    assert any(visitor.traces()[1]["y"][0] == pytest.approx(stored * scale) for scale in (1, 1e3, 1e6))
    rows = visitor.open("?view=variants").get_by_role("rowheader").all_inner_texts()
    assert rows == [f"tiled 100 float64 view={value}" for value in (1, 2)]
    page.get_by_label("Plot against").select_option(label="view")
    assert visitor.settled().locator(".chart .xtick").all_text_contents() == ["1", "2"]
    for view in VIEWS:
        assert visitor.open(f"{view or '?'}&where.view=1").get_by_role("alert").count() == 0


def test_the_first_view_gives_no_all_clear_while_a_case_is_undecided(visitor, tmp_path):
    small_history(tmp_path, readings=lambda position, *_: Reading(5e-3 if position == 3 else 1e-3))
    publish(tmp_path)
    visitor.root = f"{(tmp_path / '.asv/html').as_uri()}/"
    page = visitor.open()
    assert page.locator("h1").inner_text() == "No verdict"
    page.locator(".doubt summary strong").click()
    page.get_by_text("one measurement cannot confirm").wait_for()
