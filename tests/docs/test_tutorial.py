"""docs/tutorial.md, followed to the letter in a new repository, against an installed wheel."""

import os
import re
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from support.projects import ROOT, write

pytestmark = pytest.mark.slow

# What another run prints differently: the processor, measured figures, commits, an element's index, seconds.
VARYING = r"EPYC|\d+\.\d+|\b[0-9a-f]{10}\b|(?<=\[)\d+(?=\])|\d+(?= s\))"


def pattern_of(shown):
    """`...` stands for any text. Spacing may differ too, with a column's width or a note on the load."""
    parts = re.split(rf"(\.\.\.|{VARYING}|\s+)", shown.strip())
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = ({"...": "(?s:.*)", "": r"\s+"}.get(gap.strip(), ".+") for gap in parts[1::2])
    return "".join(parts)


def test_the_tutorial_leads_from_install_to_a_failed_gate(tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    # The dependencies are borrowed, which saves fetching them. The checkout's own code is not.
    packages = next((tmp_path / "venv").glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    build = ["wheel", "-q", "--no-deps", "--no-build-isolation", "-w", tmp_path, ROOT]
    subprocess.run([sys.executable, "-m", "pip", *build], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    variables = os.environ | {
        "PATH": f"{tmp_path}/venv/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "KERNELWATCH_EXPLAIN": "1",  # the default, which the other tests switch off
    }
    variables |= {
        f"GIT_{role}_{key}": "test" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
    }
    (folder := tmp_path / "mykernels").mkdir()

    def run(line):
        line = line.replace("/path/to/kernelwatch", f"--no-deps --ignore-installed {wheel}")
        done = subprocess.run(line, shell=True, cwd=folder, env=variables, capture_output=True, text=True)
        assert done.returncode == ("# exits 1" in line), done.stdout + done.stderr
        return done.stdout

    tutorial, shown = (ROOT / "docs/tutorial.md").read_text(), ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", tutorial, re.DOTALL):
        if language == "sh":
            output = "".join(map(run, block.splitlines()))
        elif language == "text":
            shown += block
            assert re.search(pattern_of(block), output), output
        else:
            write(folder / block.splitlines()[0].removeprefix("# "), block)
    assert "Failed: 1 wrong" in shown
    assert run("python -c 'import kernelwatch; print(kernelwatch.__file__)'").startswith(str(packages))
    assert "workflow_run" in (folder / ".github/workflows/kernelwatch-comment.yml").read_text()
    assert (folder / ".asv/html/dashboard/plotly.min.js").exists()
    assert run("git status --short") == " M mykernels/__init__.py\n"
