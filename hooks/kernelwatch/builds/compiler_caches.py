"""Setting up ccache or sccache for one build, isolated from the user's own cache, settings and server."""

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kernelwatch.builds.compiler_launcher import CACHE_PROGRAMS
from kernelwatch.system.descendants import end_marked, marking
from kernelwatch.system.locks import locked

COMPILER_CACHE_HINT = "Install ccache, and a build will compile only the source files that changed."

_LARGEST_SIZE = "2G"


def installed_compiler_cache(variables: Mapping[str, str]) -> str | None:
    path = os.pathsep.join(os.get_exec_path(variables))
    return next(filter(None, (shutil.which(name, path=path) for name in CACHE_PROGRAMS)), None)


@contextmanager
def compiler_cache(
    variables: Mapping[str, str], cache_dir: Path
) -> Iterator[tuple[str | None, dict[str, str]]]:
    """Yields the cache program to prefix each compiler with, if one is usable, and the build's variables."""
    program = None if "CCACHE_DISABLE" in variables else installed_compiler_cache(variables)
    # A user's settings may allow stale objects, or name a remote store.
    variables = {name: variables[name] for name in variables if not name.startswith("CCACHE_")}
    variables |= {
        "CCACHE_DISABLE": "1",  # for a ccache that the build calls by its path; the launcher unsets it
        "CCACHE_CONFIGPATH": os.devnull,
        "CCACHE_DIR": str(cache_dir / "ccache"),
        "CCACHE_TEMPDIR": str(cache_dir / "ccache/tmp"),
        "CCACHE_MAXSIZE": _LARGEST_SIZE,
        "CCACHE_NODIRECT": "1",  # the direct mode overlooks a new header that an #include would now find
        "CCACHE_COMPILERCHECK": "content",
        "CCACHE_NOHASHDIR": "1",  # sides share objects, though the debugging information names a folder
    }
    if program and Path(program).name == "sccache":
        with _sccache_server(program, variables, cache_dir / "sccache") as server_variables:
            yield program if server_variables else None, server_variables or variables
    else:
        yield program, variables


@contextmanager
def _sccache_server(program: str, variables: dict[str, str], store: Path) -> Iterator[dict[str, str] | None]:
    """Starts a private sccache server. Yields the variables that select it, or None if it does not start."""
    # sccache's store on disk supports one server at a time.
    with locked(store, "sccache's folder"), TemporaryDirectory(prefix="kernelwatch-") as folder:
        (configuration := Path(folder, "empty.toml")).touch()
        variables = {name: variables[name] for name in variables if not name.startswith("SCCACHE_")}
        variables |= {
            "SCCACHE_CONF": str(configuration),
            "SCCACHE_DIR": str(store),
            "SCCACHE_CACHE_SIZE": _LARGEST_SIZE,
            "SCCACHE_DIRECT": "false",
            "SCCACHE_IDLE_TIMEOUT": "0",
            "SCCACHE_SERVER_UDS": str(Path(folder, "socket")),
            "SCCACHE_SERVER_PORT": str(_free_port()),  # for versions that know only TCP
        }
        with marking() as marks:  # so that it ends even if this command is killed
            start = subprocess.run([program, "--start-server"], env=variables, capture_output=True)
        try:
            yield None if start.returncode else variables
        finally:
            if not start.returncode:
                subprocess.run([program, "--stop-server"], env=variables, capture_output=True)
            end_marked(marks)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])
