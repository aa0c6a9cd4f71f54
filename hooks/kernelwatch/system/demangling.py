"""The names that C++ functions have in their source."""

import shutil
import subprocess
from collections.abc import Iterable


def demangled(names: Iterable[str], with_parameters: bool = False) -> dict[str, str]:
    """Without binutils, each stays as it is."""
    found = {name: name for name in names}
    if (mangled := [name for name in found if name.startswith("_Z")]) and shutil.which("c++filt"):
        command = ["c++filt", *["--no-params"] * (not with_parameters)]
        said = subprocess.run(command, input="\n".join(mangled), capture_output=True, text=True).stdout
        found |= dict(zip(mangled, said.splitlines(), strict=False))
    return found
