from html.parser import HTMLParser

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kernelwatch.explain import flame_graph
from kernelwatch.formatting.markdown import sentence
from kernelwatch.gate.report.files import read_report, save_report_csv, save_report_json
from kernelwatch.gate.report.markdown import report_as_markdown
from kernelwatch.gate.report.summary import Report
from kernelwatch.gate.report.text import explanations_as_text, report_as_text
from kernelwatch.verdicts.comparison import Comparison, ReportedFinding

PIECES = ["`", "``", "a", " ", "@me", "<b>", "[x](y)", "*", "_", "#1", "www.a.org", "\n", "1.", "]", "(", ":"]


def report_of(*texts, count=1):
    causes = [ReportedFinding("files", text) for text in texts]
    cases = [
        Comparison(name=f"k{at}", verdict="slower", explained=True, explanation=causes) for at in range(count)
    ]
    return Report("a", "b", cases=cases)


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join))
@example("`a``@me`")
def test_a_finding_stays_text_in_markdown(text):
    tokens = MarkdownIt().parse(sentence(text))
    assert [each.type for each in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert {each.type for each in tokens[1].children} <= {"text", "code_inline"}
    plain = "".join(each.content for each in tokens[1].children if each.type == "text")
    assert not any(word in plain for word in ("@", "#", "www."))


def test_findings_reach_every_report_and_are_read_back(tmp_path):
    text = "`_blend` lost its vector code: 512-bit instructions fell from 61% to 0% of its hot loop."
    report = report_of(text)
    assert f"- {text}" in report_as_markdown(report).splitlines()
    assert f"  - {text}" in report_as_text(report)
    save_report_json(tmp_path / "a.json", report)
    save_report_csv(tmp_path / "a.csv", report)
    assert read_report(tmp_path / "a.json").cases == report.cases
    assert text in (tmp_path / "a.csv").read_text()


def test_a_search_that_finds_nothing_says_so():
    assert "No finding" in report_as_markdown(report_of())
    assert "No finding" in "".join(explanations_as_text(report_of()))


def test_many_findings_fit_in_a_comment():
    assert len(report_as_markdown(report_of(*["word " * 100] * 6, count=2000))) < 65_536


def test_a_functions_name_stays_text_in_the_flame_graph():
    name, seen = '"><script>alert(1)</script>', []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            seen.append((tag, dict(attributes)))

    profiles = flame_graph.FlameGraph(name, {("run",): 10}, {("run",): 5, ("run", name): 5}, 1.0, 2.0)
    Reader().feed(flame_graph.flame_graphs_as_html([profiles]))
    assert "script" not in dict(seen)
    assert f"{name}: from 0 to 1.00 s" in [attributes.get("title") for _, attributes in seen]
