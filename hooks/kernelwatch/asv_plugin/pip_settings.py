"""Where pip finds the build tools in a user's own environment."""

import re
from collections.abc import Callable

from asv import util

from kernelwatch.builds.compiler_errors import is_a_fault_in_source

LACKS_A_TOOL = re.compile(
    "(build|Missing|Unmet) dependencies|Cannot import|No module named|bdist_wheel|No matching distribution"
)
_LACKS_NOTHING_NEEDED = re.compile(r"are missing: ('(wheel|ninja|cmake)\b[^']*'(, )?)+\.")


def with_any_tools(install: Callable[[dict[str, str]], None], fetch_tools: Callable[[str], object]) -> None:
    """Tries one set of pip's variables after another. Only the last needs a network.

    An extension must be built against the environment's packages, so its own tools come first.
    """
    from virtualenv.seed.wheels.embed import BUNDLE_FOLDER

    # `python -m build` isolates a build whatever pip is told, so each offline way offers our setuptools.
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_FIND_LINKS": BUNDLE_FOLDER.as_uri()}
    own_tools = offline | {"PIP_NO_BUILD_ISOLATION": "0"}  # which is how pip is told not to isolate
    from_the_index = {"PIP_RETRIES": "1"}
    ways, earlier = [own_tools | {"PIP_CHECK_BUILD_DEPENDENCIES": "1"}], ""
    for way in ways:
        try:
            install(way)
            return
        except util.ProcessError as error:
            said = f"{error.stdout}{error.stderr}"
            if not earlier and "No matching distribution" in said:  # it installs its tools itself
                ways.append(from_the_index)
            elif not earlier:
                ways += [own_tools] * bool(_LACKS_NOTHING_NEEDED.search(said) or fetch_tools(said))
                ways += [offline, from_the_index]
            error.stdout, earlier = earlier + error.stdout, earlier + said
            if way is ways[-1] or not LACKS_A_TOOL.search(said) or is_a_fault_in_source(said):
                raise
