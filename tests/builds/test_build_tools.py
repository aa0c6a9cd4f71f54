import os
import sys
from pathlib import Path

import pytest
from asv.config import Config
from asv.environment import ExistingEnvironment

from kernelwatch.asv_plugin.services import AsvEnvironment
from kernelwatch.builds import build_tools
from kernelwatch.builds.asv_services import CommandError
from kernelwatch.builds.build_tools import (
    HARNESS_PACKAGES,
    declared_tools,
    files_from_harness,
    makes_wheels,
    requirements_for,
    site_packages,
    tool_environment,
    unmet_tools,
)
from support.projects import write
from support.wheels import wheel


def install(folder, name, version, *metadata, tag="py3-none-any", programs=()):
    about = [f"Name: {name}", f"Version: {version}", *metadata]
    write(folder / f"{name}-{version}.dist-info/METADATA", "\n".join(about))
    write(folder / f"{name}-{version}.dist-info/WHEEL", f"Tag: {tag}")
    for file in (files := [f"{name}/__init__.py", *programs]):
        write(folder / file, "")
    write(folder / f"{name}-{version}.dist-info/RECORD", "\n".join(f"{each},," for each in files))


def test_only_what_the_environment_lacks_is_fetched_and_it_is_kept(tmp_path):
    requires = ["pytest>=1", "numpy<1", "a-tool", "old; python_version < '3'"]
    write(tmp_path / "pyproject.toml", f"[build-system]\nrequires = {requires}\n")
    unmet = unmet_tools(requirements_for([3, 11], declared_tools(tmp_path)), sys.path)
    assert list(map(str, unmet)) == ["numpy<1", "a-tool"]

    conf = Config.from_json({"repo": ".", "env_dir": str(tmp_path / "env")})
    handle = AsvEnvironment(ExistingEnvironment(conf, sys.executable, {}, {}))
    variables = os.environ | {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    arguments = handle, ["a-tool"], Path(HARNESS_PACKAGES, "pip"), variables
    with pytest.raises(CommandError):
        tool_environment(*arguments)
    wheel(tmp_path, "a_tool", 1, "")
    folder = tool_environment(*arguments)
    next(tmp_path.glob("*.whl")).unlink()
    assert (site_packages(folder) / "a_tool").exists() and tool_environment(*arguments) == folder


def test_a_tool_of_the_harness_serves_only_a_python_that_can_run_it(tmp_path, monkeypatch):
    packages = tmp_path / "packages"
    monkeypatch.setattr(build_tools, "HARNESS_PACKAGES", str(packages))
    install(packages, "pure", 1, "Requires-Dist: cyclic", "Requires-Dist: absent; extra == 'docs'")
    install(packages, "cyclic", 1, "Requires-Dist: pure")
    install(packages, "compiled", 1, tag="cp311-cp311-linux_x86_64", programs=["../bin/compile"])
    install(packages, "needy", 1, "Requires-Dist: tomli; python_version < '3.11'")
    install(packages, "recent", 1, "Requires-Python: >=3.11")

    def offered(version):
        tools = requirements_for(version, ["pure", "compiled", "needy", "recent", "pure>1"])
        return [sorted(file.name for file in files_from_harness(each, [], version)) for each in tools]

    assert offered(sys.version_info[:2]) == [
        ["cyclic", "pure"],
        ["compile", "compiled"],
        ["needy"],
        ["recent"],
        [],
    ]
    assert offered([3, 10]) == [["cyclic", "pure"], [], [], [], []]


def test_an_old_setuptools_makes_wheels_only_with_the_package_wheel(tmp_path):
    old, new, helper = (str(tmp_path / name) for name in ("old", "new", "helper"))
    install(Path(old), "setuptools", "65.5.0")
    install(Path(new), "setuptools", "70.1.0")
    install(Path(helper), "wheel", 1)
    paths = [[], [old], [old, new], [old, helper], [new]]
    assert list(map(makes_wheels, paths)) == [False, False, False, True, True]
