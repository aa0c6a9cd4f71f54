"""A side sees its own commit's files by every route to the working tree, or the gate refuses."""

import json
import sys

import pytest

from support.projects import write
from support.pythons import bare_environment
from support.repositories import INSTALL

pytestmark = pytest.mark.slow

START = """
import ctypes, os, pickle, runpy, subprocess, sys
from importlib import import_module
from pathlib import Path
HERE, TREE = Path(__file__).parent, os.environ["HIDDEN"][::-1]
def read(*parts): return float(Path(*parts).read_text())
"""
# Each gives 1 on base and 2 on head.
ROUTES = {
    "import_path": "import_module('on_path').COST",
    "pth_file": "import_module('by_pth').COST",
    "editable_finder": "import_module('by_finder').COST",
    "inserted": "sys.path.insert(0, TREE + '/inserted') or import_module('by_insert').COST",
    "conf_dir": "read(os.environ['ASV_CONF_DIR'], 'data/cost')",
    "variable": "read(os.environ['FLAGS'].partition('--data=')[2], 'cost')",
    "beside": "read(HERE, '../data/cost')",
    "link_in_the_suite": "read(HERE, 'link')",
    "absolute_link": "read(HERE, '../absolute')",
    "ignored_link": "read(HERE, '../ignored_link/cost')",
    "untracked": "1 + (HERE / '../data/new').exists()",
    "build_conf_dir": "import_module('toy').FROM_CONF_DIR",
    "build_variable": "import_module('toy').FROM_VARIABLE",
    "build_argument": "import_module('toy').FROM_ARGUMENT",
}
MODULES = ["path/on_path.py", "pth/by_pth.py", "found/by_finder.py", "inserted/by_insert.py"]
FINDER = """
    import importlib.util, sys
    class Finder:
        def find_spec(self, name, path=None, target=None):
            return importlib.util.spec_from_file_location(name, {file!r}) if name == "by_finder" else None
    sys.meta_path.append(Finder())
"""
BUILD = """
    import os, sys
    data = {"CONF_DIR": os.environ["ASV_CONF_DIR"] + "/data", "VARIABLE": os.environ["DATA"]}
    data["ARGUMENT"] = sys.argv[1]
    for name, folder in data.items():
        print(f"FROM_{name} =", open(folder + "/cost").read(), file=open("toy/__init__.py", "a"))
"""


def configure(repo, routes, start=START, **config):
    repo.configure("")
    tracks = "".join(f"def track_{name}(): return {value}\n" for name, value in routes.items())
    write(repo.folder / "benchmarks/toy.py", start + tracks)
    path = repo.folder / "asv.conf.json"
    write(path, json.dumps(json.loads(path.read_text()) | config))


def set_cost(repo, cost):
    write(repo.folder / "data/cost", str(cost))
    for name in MODULES:
        write(repo.folder / name, f"COST = {cost}")


@pytest.mark.parametrize("kind", ["existing", "managed"])
def test_every_route_leads_to_the_sides_own_commit_and_nothing_is_left_behind(repo, tmp_path, kind):
    tree, routes = repo.folder, ROUTES | {"shared": "read(os.environ['ASV_CONF_DIR'], 'data/ignored')"}
    variables = {"HIDDEN": str(tree)[::-1], "FLAGS": f"-v --data={tree}/data", "DATA": tree / "data"}
    variables |= {"PYTHONPATH": tree / "path", "ASV_PYTHONPATH": tree / "path", "PYTHONDONTWRITEBYTECODE": ""}
    config, flags = {"install_command": ["python {conf_dir}/make.py {conf_dir}/data", INSTALL]}, []
    if kind == "existing":
        python, packages = bare_environment(tree / "my env", sys.executable)
        write(packages / "finder.py", FINDER.format(file=str(tree / "found/by_finder.py")))
        write(packages / "toy.pth", f"{tree}/pth\nimport finder\n")
        config["env_dir"], flags = "builds", ["-E", f"existing:{python}"]
    else:
        del routes["pth_file"], routes["editable_finder"]
    configure(repo, routes, **config)
    set_cost(repo, 1)
    write(tree / ".gitignore", "ignored*\nmy env\n"), write(tree / "make.py", BUILD)
    write(tree / "data/ignored", "5")
    (tree / "benchmarks/link").symlink_to("../data/cost")
    (tree / "absolute").symlink_to(tree / "data/cost")
    (tree / "ignored_link").symlink_to("data")
    base = repo.commit("")
    set_cost(repo, 2)
    write(tree / "data/new", "")
    wanted = {f"toy.track_{name}": "slower" for name in routes} | {"toy.track_shared": "unchanged"}

    status = repo.git("status", "--porcelain"), repo.git("count-objects")
    repo.kernelwatch("compare", "main", *flags, expect=1, **variables)
    assert repo.verdicts() == wanted
    assert (repo.git("status", "--porcelain"), repo.git("count-objects")) == status

    # A suite that is newer than both commits, in a working tree that is neither of them.
    head = repo.commit("")
    set_cost(repo, 9)
    configure(repo, routes | {"later": "read(HERE, '../data/later')"}, **config)
    write(tree / "data/later", "1")
    repo.git("add", "data/later")
    output = repo.kernelwatch("compare", base, head, *flags, expect=1, **variables)
    assert repo.verdicts() == wanted | {"toy.track_later": "unchanged"}
    assert output.count("Installing") == 1  # base's build is kept
    assert not list(tree.glob("[!bm]*/__pycache__")) + list(tree.glob("benchmarks/__pycache__"))


def test_a_side_that_gets_at_the_working_tree_all_the_same_is_refused(repo, tmp_path):
    python, _ = bare_environment(tmp_path / "env", sys.executable)
    refusals = {
        "opened": ("read(TREE, 'data/cost')", "base read data/cost from the working tree"),
        "module": ("runpy.run_path(TREE + '/path/on_path.py')['COST']", "base read path/on_path.py"),
        "command": ("float(subprocess.check_output(['cat', TREE + '/data/cost']))", "base read data/cost"),
        "native": (
            "ctypes.CDLL(None).open(NAMED, 0) and 1",
            "which benchmarks/toy.py names by its full path",
        ),
        "unlisted": ("read(HERE, '../data/new')", "base tried to read data/new, which git neither tracks"),
    }
    routes = {name: route for name, (route, _) in refusals.items()} | {"same": "read(TREE, 'data/same')"}
    routes["same_open"] = "1 / (os.open in os.supports_dir_fd and pickle.loads(pickle.dumps(open)) is open)"
    configure(repo, routes, f"{START}NAMED = b'{repo.folder}/data/cost'\n")
    set_cost(repo, 1), write(repo.folder / "data/same", "1")
    repo.commit()
    set_cost(repo, 2), write(repo.folder / "data/new", "1")

    def compare(name, expect):
        words = ["compare", "main", "-E", f"existing:{python}", "--bench", name]
        return repo.kernelwatch(*words, expect=expect, HIDDEN=str(repo.folder)[::-1])

    for name, (_, message) in refusals.items():
        assert message in compare(name, expect=3)
    compare("same", expect=0)
