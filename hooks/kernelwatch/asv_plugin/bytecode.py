"""The bytecode of asv's environments, compiled on every core. pip would spend most of its time on it."""

from typing import Any

from kernelwatch.measuring.hardware.processor import cpu_count
from kernelwatch.measuring.interpreter import probe

# virtualenv's pip comes without bytecode, and would compile itself at every call if it may not write any.
PIP_VARIABLES = {"PIP_COMPILE": "false", "PYTHONDONTWRITEBYTECODE": ""}
_NEVER_TIMED = "site-packages/(pip|setuptools|.+/tests)/"


def compile_packages(env: Any) -> None:
    """Like pip, it passes over a file that does not compile."""
    packages = probe(env.find_executable("python")).packages
    words = ["-m", "compileall", "-qq", "-j", str(cpu_count()), "-x", _NEVER_TIMED, packages]
    env.run(words, valid_return_codes=(0, 1))
