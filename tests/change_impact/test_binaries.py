"""Builds of a library in different folders, with no compiler cache to make them the same file."""

import subprocess

from kernelwatch.change_impact.binaries import without_debug_info
from kernelwatch.change_impact.files import Files, differ

LIBRARY = "installed/a.so"


def built(side, value):
    side.mkdir()
    (side / "a.c").write_text(f"int f(void) {{ return {value}; }}")
    command = ["gcc", "-g", "-shared", "-fPIC", "-Wl,--build-id", "a.c", "-o", "a.so"]
    subprocess.run(command, cwd=side, check=True)
    return Files(side, side / "project", side / "suite", side.parent / "tree")


def test_only_their_code_tells_them_apart(tmp_path):
    # The order of the debugging strings depends on the folder's name, so several are tried.
    base, *others = (built(tmp_path / f"{number:02}", 1) for number in range(24))
    assert base.path_of(LIBRARY).read_bytes() != others[0].path_of(LIBRARY).read_bytes()
    assert not any(differ([base, each], LIBRARY) for each in others)
    assert differ([base, built(tmp_path / "99", 2)], LIBRARY)


def test_a_library_that_is_cut_short_is_compared_whole(tmp_path):
    content = built(tmp_path / "side", 1).path_of(LIBRARY).read_bytes()
    assert without_debug_info(content) != content
    for length in (6, 64, len(content) // 2):
        assert without_debug_info(content[:length]) == content[:length]
