"""Publishing a generated history, and reading the dashboard's data back."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

from scripts.site_figures.generated import Generated, Reading
from support.projects import finish, start

ONE_CASE = (["cpu/numpy"], ["float32"], ["100"])


def jitter(position):
    """Within 1%, and the same on every run."""
    return 1 + 0.002 * (7 * position % 11 - 5)


def steady(position, machine=None, case=None):
    return Reading(1e-3 * jitter(position))


def small_history(folder, commits=4, readings=steady, workloads=("kernel",)):
    generated = Generated(folder, workloads, ONE_CASE, {"box": "none"})
    return generated, generated.make([f"Change {number}" for number in range(commits)], readings)


def publish(folder, *arguments, expect=0, **variables):
    result = finish(start(folder, "asv", "publish", *arguments, **variables))
    assert result.returncode == expect, result.stdout + result.stderr
    return " ".join((result.stdout + result.stderr).split())


@contextmanager
def serving(folder):
    """The folder's address on a loopback server."""
    quiet = type("Quiet", (SimpleHTTPRequestHandler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def data_of(site, name="overview"):
    (path,) = site.glob(f"dashboard/data/*/{name}.js")
    return json.loads(path.read_text().partition(",")[2].removesuffix(");\n"))


def feed_of(site):
    entries = ElementTree.parse(site / "regressions.xml").iterfind("{*}entry")
    return [{part.tag.partition("}")[2]: part.text or part.get("href") for part in each} for each in entries]


def regressions_of(site):
    """By case: each one's kind, where it was first measured, and how many commits may be to blame."""
    overview, found = data_of(site), {}
    for cause in overview["causes"]:
        for each in cause["harms"] if cause["state"] == "open" else ():
            name = overview["cases"][each["case"]]["name"].partition("_")[0]
            found.setdefault(name, []).append((each["kind"], cause["last"], cause["count"]))
    return found


def history_of(site, workload):
    names = [case["name"].partition("_")[0] for case in data_of(site)["cases"]]
    (series,) = data_of(site, f"case-{names.index(workload)}")["series"]
    return series
