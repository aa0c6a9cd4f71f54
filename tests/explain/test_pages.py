from html.parser import HTMLParser

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from kernelwatch.explain import flame_graph
from kernelwatch.gate.report import files, markdown, text
from kernelwatch.gate.report.summary import Report
from kernelwatch.verdicts.comparison import Cause, Comparison

PIECES = ["`", "``", "a", " ", "@me", "<b>", "[x](y)", "*", "_", "#1", "www.a.org", "\n", "1.", "]", "(", ":"]


def report_of(*texts, count=1):
    causes = [Cause("files", text) for text in texts]
    cases = [
        Comparison(name=f"k{at}", verdict="slower", explained=True, explanation=causes) for at in range(count)
    ]
    return Report("a", "b", cases=cases)


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join))
@example("`a``@me`")
def test_a_finding_stays_text_in_markdown(text):
    tokens = MarkdownIt().parse(markdown.sentence(text))
    assert [each.type for each in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert {each.type for each in tokens[1].children} <= {"text", "code_inline"}
    plain = "".join(each.content for each in tokens[1].children if each.type == "text")
    assert not any(word in plain for word in ("@", "#", "www."))


def test_findings_reach_every_report_and_are_read_back(tmp_path):
    text = "`_blend` lost its vector code: 512-bit instructions fell from 61% to 0% of its hot loop."
    report = report_of(text)
    assert f"- {text}" in markdown.render(report).splitlines()
    assert f"  - {text}" in text.render(report)
    files.save_json(tmp_path / "a.json", report)
    files.save_csv(tmp_path / "a.csv", report)
    assert files.read_report(tmp_path / "a.json").cases == report.cases
    assert text in (tmp_path / "a.csv").read_text()


def test_a_search_that_finds_nothing_says_so():
    assert "No finding" in markdown.render(report_of())
    assert "No finding" in "".join(text.explanations(report_of()))


def test_many_findings_fit_in_a_comment():
    assert len(markdown.render(report_of(*["word " * 100] * 6, count=2000))) < 65_536


def test_a_functions_name_stays_text_in_the_flame_graph():
    name, seen = '"><script>alert(1)</script>', []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            seen.append((tag, dict(attributes)))

    profiles = flame_graph.Profiles(name, {("run",): 10}, {("run",): 5, ("run", name): 5}, 1.0, 2.0)
    Reader().feed(flame_graph.render([profiles]))
    assert "script" not in dict(seen)
    assert f"{name}: from 0 to 1.00 s" in [attributes.get("title") for _, attributes in seen]
