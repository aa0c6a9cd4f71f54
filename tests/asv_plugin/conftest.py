import pytest

from support.repositories import Repository


@pytest.fixture(scope="session")
def env_dir(tmp_path_factory):
    """One asv environment serves every test."""
    return tmp_path_factory.mktemp("env")


@pytest.fixture
def repo(tmp_path, env_dir):
    return Repository(tmp_path, env_dir)
