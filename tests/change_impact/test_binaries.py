"""Two builds of a library in different folders, with no compiler cache to make them the same file."""

import subprocess

import pytest

from kernelwatch.change_impact.files import Files, differ


@pytest.mark.parametrize(("heads_value", "differs"), [(1, False), (2, True)])
def test_only_their_code_tells_them_apart(tmp_path, heads_value, differs):
    sides = []
    for role, value in (("base", 1), ("head", heads_value)):
        (side := tmp_path / role).mkdir()
        (side / "a.c").write_text(f"int f(void) {{ return {value}; }}")
        command = ["gcc", "-g", "-shared", "-fPIC", "-Wl,--build-id", "a.c", "-o", "a.so"]
        subprocess.run(command, cwd=side, check=True)
        sides.append(Files(side, side / "project", side / "suite", tmp_path / "tree"))
    assert (tmp_path / "base/a.so").read_bytes() != (tmp_path / "head/a.so").read_bytes()
    assert differ(sides, "installed/a.so") == differs
