import sys
import zipfile

from kernelwatch.builds.missing_tools import fetch_tools, unmet_requirements
from support.projects import write


def test_only_what_the_environment_lacks_is_fetched_and_it_is_kept(tmp_path, monkeypatch):
    requires = ["pytest>=1", "numpy<1", "a-tool", "old; python_version < '3'"]
    write(tmp_path / "pyproject.toml", f"[build-system]\nrequires = {requires}\n")
    assert unmet_requirements(tmp_path, sys.path, [3, 11]) == ["numpy<1", "a-tool"]

    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    assert fetch_tools(["a-tool"], sys.executable, "name", tmp_path) is None
    with zipfile.ZipFile(file := tmp_path / "a_tool-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("a_tool.py", "")
        wheel.writestr("a_tool-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: a-tool\nVersion: 1\n")
        wheel.writestr("a_tool-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("a_tool-1.dist-info/RECORD", "")
    folder = fetch_tools(["a-tool"], sys.executable, "name", tmp_path)
    file.unlink()
    assert (folder / "a_tool.py").exists() and fetch_tools(["a-tool"], "false", "name", tmp_path) == folder
