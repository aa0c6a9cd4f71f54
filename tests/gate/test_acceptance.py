import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelwatch.gate import acceptance
from kernelwatch.model.cases import Case
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.sources import YAML_SUITES


@given(st.lists(st.text(min_size=1), min_size=1, max_size=4))
def test_the_printed_lines_accept_their_cases_and_no_other(names):
    lines = acceptance.lines_for([acceptance.pattern_for(name) for name in names])
    found, notes = acceptance.in_messages([("abc", "Subject\r\n\r\n" + "\r\n".join(lines))])
    assert not notes
    assert all(acceptance.source_for(Case(name, 0), found) for name in names)
    assert not acceptance.source_for(Case("".join(names) + "!", 0), found)


def test_only_a_line_of_its_own_accepts():
    message = "Explain Kernelwatch-Accept: a\n\nKernelwatch-Accept:\nb\n  kernelwatch-accept:  c d \n"
    assert [each.pattern for each in acceptance.in_messages([("abc", message)])[0]] == [re.compile("c d")]


@pytest.mark.parametrize("pattern", ["", " ", "("])
def test_a_typed_pattern_must_mean_something(pattern):
    with pytest.raises(BadInputError):
        acceptance.typed([pattern])


@pytest.mark.parametrize(
    ("before", "after", "is_raised"),
    [
        ("9", "10", True),
        ("1.9", "1.10", True),
        (None, "2", True),
        ("2", "2", False),
        ("10", "9", False),
        ("1", None, False),
        ("0" * 64, "f" * 64, False),
    ],
)
def test_a_version_counts_where_someone_raised_it(before, after, is_raised):
    assert acceptance.is_raised(Case("a", 0, version=before), Case("a", 0, version=after)) == is_raised


def test_the_digest_of_a_yaml_entry_is_no_version():
    before, after = (
        Case("a", 0, device="opencl/kernel", version=each, source=YAML_SUITES)
        for each in ("12345678", "abcdef12")
    )
    assert not acceptance.is_raised(before, after)
