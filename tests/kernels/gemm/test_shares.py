"""How a product is shared among threads."""

import pytest

from kernelzoo.linalg.gemm._blocking import share_out


@pytest.mark.parametrize(
    ("m", "n", "share"), [(1024, 1024, (516, 1024)), (4096, 64, (2052, 64)), (32, 4096, (36, 2048))]
)
def test_threads_take_whole_rows_unless_those_are_few(m, n, share):
    assert share_out(m, n, 1024, 4, 16, 2)[:2] == share
