"""patches.py lists all that the plugin changes in asv."""

import ast
import re
from pathlib import Path

import pytest
from asv.results import Results

from kernelwatch import asv_plugin
from kernelwatch.asv_plugin.patches import Patch, patched
from kernelwatch.asv_plugin.results import AsvResults

FOLDER = Path(asv_plugin.__file__).parent
OTHERS = {path.name: path.read_text() for path in FOLDER.glob("*.py") if path.name != "patches.py"}


@pytest.mark.parametrize("patch", Patch)
def test_each_name_exists_in_the_pinned_asv_and_is_put_back(patch):
    owner, name = patch.target
    original = vars(owner)[name]
    with patched({patch: "another"}):
        assert getattr(owner, name) == "another"
    assert vars(owner)[name] is original


def test_each_has_a_reason_and_a_use():
    source = (FOLDER / "patches.py").read_text()
    assert re.findall(r'#.*\n    (\w+) = "asv', source) == [patch.name for patch in Patch]
    used = set(re.findall(r"\bPatch\.(\w+)", "".join(OTHERS.values())))
    assert {patch.name for patch in Patch} - used == {"COMMAND"}


def test_the_methods_that_the_results_replace_exist():
    assert {"load_data", "add_result", "remove_samples", "save"} <= vars(AsvResults).keys() & vars(
        Results
    ).keys()


@pytest.mark.parametrize("name", OTHERS)
def test_no_other_module_patches_asv_or_adds_to_its_objects(name):
    nodes = list(ast.walk(ast.parse(OTHERS[name])))
    imports = (
        node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "asv"
    )
    of_asv = {"asv", *(alias.name for node in imports for alias in node.names)}
    stored = [
        ast.unparse(node)
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    ]
    assert not [each for each in stored if each.partition(".")[0] in of_asv or "kernelwatch" in each]
    assert not re.search(r"\bsetattr\(|\bpatch(\.object|\.multiple)?\(", OTHERS[name])
