from pathlib import Path

import pytest

from kernelwatch.builds.compiler_errors import compiler_errors_in

BEFORE = (
    "  error: subprocess-exited-with-error\n      a.c:1:1: warning: unused 'error'\n      cc -Werror -c a.c\n"
)
AFTER = "\n      error: command 'gcc' failed with exit code 1\n" + "      Traceback\n" * 999


@pytest.mark.parametrize(
    "message",
    [
        "a.c:8:3: error: 'half' undeclared\n    8 |   half;\n      |   ^~~~",
        "a.c:1:10: fatal error: gone.h: No such file or directory",
        'a.cu(3): error: identifier "half" is undefined\n    half;\n    ^',
        "a.c:(.text+0x5): undefined reference to `gone'",
        "/usr/bin/ld: cannot find -lgone: No such file or directory",
        "gcc: error: unrecognized command-line option '-fgone'",
        "cc1: fatal error: gone.c: No such file or directory",
        "nvcc fatal   : Unsupported gpu architecture 'compute_1'",
        "a.pyx:3:4: undeclared name not builtin: half",
        "meson.build:3:3: ERROR: File gone.c does not exist.",
        "CMake Error at CMakeLists.txt:4 (add_library):\n  Cannot find source file:\n    gone.c",
    ],
)
def test_the_message_is_found_among_what_pip_prints(message):
    indented = "\n".join(f"      {line}" for line in message.splitlines())
    assert compiler_errors_in((BEFORE + indented + AFTER) * 2) == (message.splitlines()[0], message)
    assert compiler_errors_in(BEFORE + AFTER) is None


def test_of_many_errors_the_first_are_kept_without_colours_or_the_checkouts_path():
    log = "".join(f"\x1b[01m\x1b[K/side/a.c:{line}:1:\x1b[m error: no\n" for line in range(999))
    first, excerpt = compiler_errors_in(log, Path("/side"))
    assert first == "a.c:0:1: error: no"
    assert excerpt.startswith(first) and excerpt.endswith("no\n...")
