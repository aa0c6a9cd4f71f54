import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_settings(tmp_path_factory):
    """A developer's settings and caches do not reach the tests, nor the tests' theirs."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("KERNELWATCH_")]:
            patch.delenv(name)
        patch.setenv("KERNELWATCH_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
