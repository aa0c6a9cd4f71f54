"""What scripts look for in the output of `asv continuous`."""

import re

import pytest

from kernelwatch.asv_plugin.gate_commands import closing_phrases
from kernelwatch.gate.report.summary import Report
from kernelwatch.gate.report.text import report_as_text
from kernelwatch.verdicts.comparison import Comparison

PHRASES = "DECREASED|INCREASED|NOT SIGNIFICANTLY CHANGED|HAVE CHANGED|failed"


@pytest.mark.parametrize(
    ("fields", "problem", "found"),
    [
        ({"verdict": "unchanged"}, None, {"NOT SIGNIFICANTLY CHANGED"}),
        ({"verdict": "faster"}, None, {"HAVE CHANGED", "INCREASED"}),
        ({"verdict": "slower"}, None, {"HAVE CHANGED", "DECREASED"}),
        ({"verdict": "wrong"}, None, {"HAVE CHANGED", "DECREASED", "failed"}),
        ({"verdict": "wrong", "base_fails_too": True}, None, {"failed"}),
        ({"verdict": "slower", "accepted": True}, None, {"HAVE CHANGED"}),
        ({"verdict": "inconclusive", "pairs": 2, "looks_slower": True}, None, {"failed"}),
        ({"verdict": "unchanged"}, "head does not build", {"failed"}),
    ],
)
def test_a_phrase_appears_only_where_it_applies(fields, problem, found):
    cases = [Comparison(name="a", **fields), Comparison(name="b", verdict="unchanged")]
    report = Report("base", "head", cases=cases, problem=problem)
    assert set(re.findall(PHRASES, "\n".join([*report_as_text(report), *closing_phrases(report)]))) == found
