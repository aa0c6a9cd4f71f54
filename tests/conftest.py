import os
from pathlib import Path

import pytest
from hypothesis import settings

from support.repositories import Repository

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    default = Path(__file__).parent / "data/golden"
    parser.addoption("--golden-dir", type=Path, default=default, help="the .npz files of the golden tests")


def pytest_generate_tests(metafunc):
    """A test marked `golden(PATTERN, ...)` gets each matching file of --golden-dir as `golden_file`."""
    if marker := metafunc.definition.get_closest_marker("golden"):
        folder = metafunc.config.getoption("golden_dir")
        if not any(folder.glob("*.npz")):
            raise pytest.UsageError(f"--golden-dir: {folder} holds no .npz file")
        files = sorted({path for pattern in marker.args for path in folder.glob(pattern)})
        metafunc.parametrize("golden_file", files, ids=[path.stem for path in files])


@pytest.fixture(scope="session", autouse=True)
def own_settings(tmp_path_factory):
    """A developer's settings and caches do not reach the tests, nor the tests' theirs."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("KERNELWATCH_", "GITHUB_"))]:
            patch.delenv(name)
        patch.setenv("KERNELWATCH_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("KERNELWATCH_EXPLAIN", "0")  # it adds seconds to each failing gate
        patch.setenv("KERNELWATCH_CALM_WAIT", "0")  # the tests keep each other's machine busy
        # GT4Py's other back ends compile C++ for minutes.
        patch.setenv("KERNELZOO_GT4PY_BACKEND", os.environ.get("KERNELZOO_GT4PY_BACKEND", "numpy"))
        patch.setenv("GT_CACHE_ROOT", str(tmp_path_factory.mktemp("gt4py")))
        yield


@pytest.fixture(scope="session")
def env_dir(tmp_path_factory):
    """One asv environment serves every test."""
    return tmp_path_factory.mktemp("env")


@pytest.fixture
def repo(tmp_path, env_dir):
    return Repository(tmp_path, env_dir)


@pytest.fixture(scope="session")
def libraries_python():
    """That of an environment with PyTorch, Triton and JAX, and without kernelwatch."""
    python = Path(__file__).parents[1] / ".venv/libraries/bin/python"
    if not python.exists():
        pytest.skip("`make test-all` installs PyTorch, Triton and JAX")
    return python
