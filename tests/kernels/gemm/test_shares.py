"""How a product is shared among threads."""

import itertools

import pytest

from kernelzoo.linalg.gemm._blocking import block_for, share_out


@pytest.mark.parametrize(
    ("m", "n", "share"), [(1024, 1024, (516, 1024)), (4096, 64, (2052, 64)), (32, 4096, (36, 2048))]
)
def test_threads_take_whole_rows_unless_those_are_few(m, n, share):
    assert share_out(m, n, 1024, 4, 16, 2)[:2] == share


@pytest.mark.parametrize(("tile_columns", "share"), [(16, (516, 1024)), (64, (1026, 512))])
def test_threads_share_out_the_packing_of_b_where_slices_are_deep(tile_columns, share):
    assert share_out(1024, 1024, 1024, 4, tile_columns, 2, packs_a=False)[:2] == share


@pytest.mark.parametrize(("tile_bytes", "cache_bytes"), [(32, 2**19), (64, 2**19), (256, 2**20)])
def test_a_block_is_whole_panels_in_half_of_the_cache(tile_bytes, cache_bytes):
    for k, panels in itertools.product((1, 256, 257, 700, 5000), (1, 2, 3, 5, 100)):
        depth, row_bytes = block_for(k, panels * tile_bytes, tile_bytes)
        assert row_bytes in range(tile_bytes, (panels + 1) * tile_bytes, tile_bytes)
        assert depth * row_bytes <= cache_bytes / 2
