import pytest

from kernelwatch.probing.sizes import awkward_sizes, dimensions_of, growth, small_sizes


@pytest.mark.parametrize(
    ("size", "dimensions"),
    [
        ("180x360_c64_b8", [180, 360, 64, 8]),
        ("1e6", [1]),
        ("8x8_bf16_65c95db386", [8, 8]),
        ("64_eps0.5", [64]),
        ("small", []),
        ("n512", [512]),
    ],
)
def test_the_whole_numbers_of_a_size_are_its_dimensions(size, dimensions):
    assert dimensions_of(size) == dimensions


def test_a_large_size_is_halved_and_then_only_its_first_dimension():
    assert small_sizes("1024x1024x64") == ["32x32x32", "8x1024x64", "1024x1024x64"]


def test_each_dimension_gets_one_a_prime_and_the_neighbours_of_powers_of_two():
    sizes = list(awkward_sizes("16x128", "16x4096"))
    assert sizes[0] == "17x129"
    assert {"1x128", "7x128", "15x128", "17x128", "16x1", "16x127", "16x129"} <= set(sizes)
    assert {4095, 4097, 8193} <= {dimensions_of(each)[1] for each in sizes}


def test_one_number_may_be_several_axes():
    assert growth("64", "32", [(32, 32, 32)]) == 8
    assert growth("64x32", "32x32", [(32, 32)]) == 2
