"""Ratios as the reports write them."""

from kernelwatch.formatting.numbers import interval, times


def test_a_ratio_of_thousands_has_no_exponent():
    assert list(map(times, (1.05, 15.62, 691.2, 999.7, 3841.4))) == [
        "1.050x",
        "15.6x",
        "691x",
        "1000x",
        "3841x",
    ]
    assert interval(1060.2, 14003.0) == "1060 to 14003"
