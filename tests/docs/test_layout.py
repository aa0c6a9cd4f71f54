"""A reader can find their way by the names."""

import ast
import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
HARNESS = ROOT / "hooks/kernelwatch"
# A module that is found by its name must define one of these.
PLUG_IN_NAMES = {"Autodiff", "Library", "OBSERVER", "PROFILER", "SOURCE", "add_arguments", "execute"}
STANDARD_NAMES = {"TYPE_CHECKING"}  # spelled out where importing `typing` would slow every process's start


def public_names_of(module):
    for node in ast.parse(module.read_text()).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
            yield from (each.id for each in names if isinstance(each.ctx, ast.Store) and each.id[0].isupper())


def test_no_two_public_things_share_a_name():
    modules = defaultdict(set)
    for module in HARNESS.rglob("*.py"):
        if "templates" not in module.parts:
            for name in public_names_of(module):
                modules[name].add(str(module.relative_to(HARNESS)))
    shared = {name: places for name, places in modules.items() if len(places) > 1 and name[0] != "_"}
    assert {
        name: places for name, places in shared.items() if name not in PLUG_IN_NAMES | STANDARD_NAMES
    } == {}


def test_the_architecture_page_has_every_folder_and_no_path_that_is_gone():
    quoted = set(re.findall(r"`([\w./]+)`", (ROOT / "docs/architecture.md").read_text()))
    packages = [*HARNESS.glob("*/__init__.py"), *HARNESS.glob("worker/*/__init__.py")]
    assert {str(each.parent.relative_to(HARNESS)) for each in packages} - quoted == set()
    paths = [each for each in quoted if re.match(r"\w+/\w", each)]
    assert [each for each in paths if not (HARNESS / each).exists() and not (ROOT / each).exists()] == []
