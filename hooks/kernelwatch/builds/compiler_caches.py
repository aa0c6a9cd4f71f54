"""Setting up ccache or sccache for one build, isolated from the user's own cache, settings and server."""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

from kernelwatch.builds.compiler_launcher import CACHE_PROGRAMS
from kernelwatch.system.descendants import end_marked, marking
from kernelwatch.system.locks import locked

COMPILER_CACHE_HINT = "Install ccache, and a build will compile only the source files that changed."

_LARGEST_SIZE = "2G"
_START_SECONDS = 10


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
        unix_socket, port = Path(folder, "socket"), _free_port()
        variables = {name: variables[name] for name in variables if not name.startswith("SCCACHE_")}
        variables |= {
            "SCCACHE_CONF": str(configuration),
            "SCCACHE_DIR": str(store),
            "SCCACHE_CACHE_SIZE": _LARGEST_SIZE,
            "SCCACHE_DIRECT": "false",
            "SCCACHE_IDLE_TIMEOUT": "0",
            "SCCACHE_SERVER_UDS": str(unix_socket),
            "SCCACHE_SERVER_PORT": str(port),  # for versions that know only TCP
        }
        # In the foreground, because `--start-server` of version 0.4 at times misses the server's answer.
        foreground = variables | {"SCCACHE_START_SERVER": "1", "SCCACHE_NO_DAEMON": "1"}
        with marking() as marks:  # so that it ends even if this command is killed
            server = subprocess.Popen(
                [program], env=foreground, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL
            )
        try:
            yield variables if _starts_listening(server, unix_socket, port) else None
        finally:
            if server.poll() is None:  # it finishes its writes first
                subprocess.run([program, "--stop-server"], env=variables, capture_output=True)
            end_marked(marks)
            server.kill()
            server.wait()


def _starts_listening(server: subprocess.Popen[bytes], unix_socket: Path, port: int) -> bool:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as client:
            if unix_socket.exists() or client.connect_ex(("127.0.0.1", port)) == 0:
                return True
        time.sleep(0.01)
    return False


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])
