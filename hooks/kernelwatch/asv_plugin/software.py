"""The versions of all that a commit runs on, by which a slower environment is told from a slower commit."""

import json
import platform
from typing import Any

from asv import util

from kernelwatch.measuring.hardware.nvidia import driver_version

# What asv built from the commit is left out. The first of a name is the one that is imported.
_LIST_PACKAGES = """
import importlib.metadata, json, platform
found = {"Python": platform.python_version()}
for each in importlib.metadata.distributions():
    is_built = "asv-build-cache" in (each.read_text("direct_url.json") or "")
    if each.metadata["Name"] and each.version and not is_built:
        found.setdefault(each.metadata["Name"].lower().replace("_", "-"), each.version)
print(json.dumps(found))
"""


def software_of(environment: Any, project: str) -> dict[str, str]:
    found = {"system": platform.platform()}
    if driver := driver_version():
        found["NVIDIA's driver"] = driver
    try:
        found |= json.loads(environment.run(["-c", _LIST_PACKAGES], display_error=False).splitlines()[-1])
    except (util.ProcessError, ValueError):  # a broken environment fails its cases, which say why
        return found
    found.pop(project.lower().replace("_", "-"), None)
    return found
