"""The names that C++ functions have in their source."""

import shutil
import subprocess
from collections.abc import Iterable


def demangled(names: Iterable[str], with_parameters: bool = False) -> dict[str, str]:
    """Maps each name to its demangled form. Without binutils' c++filt, each name stays as it is."""
    readable = {name: name for name in names}
    if (mangled := [name for name in readable if name.startswith("_Z")]) and shutil.which("c++filt"):
        command = ["c++filt"] if with_parameters else ["c++filt", "--no-params"]
        printed = subprocess.run(command, input="\n".join(mangled), capture_output=True, text=True).stdout
        readable |= dict(zip(mangled, printed.splitlines(), strict=False))
    return readable
