"""The versions of all software that a commit runs on, to tell a slower environment from a slower commit."""

import json
import platform
import subprocess

from kernelwatch.measuring.hardware.nvidia import driver_version
from kernelwatch.measuring.interpreter import Interpreter

# Leaves out what asv built from the commit. Of two packages with one name, the first is imported.
_LIST_PACKAGES = """
import importlib.metadata, json, platform
versions = {"Python": platform.python_version()}
for each in importlib.metadata.distributions():
    is_built = "asv-build-cache" in (each.read_text("direct_url.json") or "")
    if each.metadata["Name"] and each.version and not is_built:
        versions.setdefault(each.metadata["Name"].lower().replace("_", "-"), each.version)
print(json.dumps(versions))
"""


def software_of(interpreter: Interpreter, project: str) -> dict[str, str]:
    versions = {"system": platform.platform()}
    if driver := driver_version():
        versions["NVIDIA's driver"] = driver
    command = [interpreter.python, "-c", _LIST_PACKAGES]
    try:
        done = subprocess.run(command, env=interpreter.variables, input=b"", capture_output=True, check=True)
        versions |= json.loads(done.stdout.splitlines()[-1])
    except (subprocess.CalledProcessError, ValueError):  # a broken environment fails its cases, which say why
        return versions
    versions.pop(project.lower().replace("_", "-"), None)
    return versions
