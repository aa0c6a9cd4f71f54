import pytest

from support.projects import write

pytestmark = pytest.mark.slow

CLASSES = """
class Double(_Toy):
    def setup(self, *params):
        super().setup(*params)
        self.kernel = self.require("toy.double").double

def time_other():
    import toy.other
    with open(os.environ["CALLS"], "a") as calls:
        calls.write(".")
"""
DOUBLE, OTHER = "double_100_float64_cpu_numpy", "toy.time_other"


def test_only_a_change_of_prose_lets_a_case_stay_unrun(repo, tmp_path):
    def identical(*command, expect=0):
        calls.write_text("")
        output = (repo.asv if "continuous" in command else repo.kernelwatch)(
            *command, expect=expect, CALLS=calls
        )
        return output, {case["name"]: case["pairs"] for case in repo.report()["cases"] if case["identical"]}

    calls = tmp_path / "calls"
    repo.configure(CLASSES, threshold=0.9)
    write(repo.folder / "toy/double.py", "def double(x, y): y[:] = 2 * x")
    write(repo.folder / "toy/other.py", "")
    base = repo.commit("")
    write(repo.folder / "README.md", "Words.")
    head = repo.commit("")
    output, found = identical("compare", base, head)
    assert found == {DOUBLE: 0, OTHER: 0} and not calls.read_text() and "Note" not in output
    markdown = (repo.folder / ".asv/reports/latest.md").read_text()
    assert all("2 identical: " in text and DOUBLE not in text for text in (output, markdown))

    repo.asv("machine", "--yes")
    assert identical("continuous", base, head)[1] == {DOUBLE: 0, OTHER: 1}  # whose results it stores
    assert None not in repo.values(base, "time_other") + repo.values(head, "time_other")

    write(repo.folder / "toy/double.py", "def double(x, y): y[:] = 3 * x")
    assert identical("compare", "main", expect=1)[1] == {OTHER: 1}
    assert repo.verdicts()[DOUBLE] == "wrong" and calls.read_text()

    assert identical("compare", "main", "--measure-all", expect=1)[1] == {}
    assert repo.verdicts()[OTHER] == "unchanged"


def test_prose_that_a_case_reads_is_data(repo):
    reading = "float(open(os.path.dirname(__file__) + '/../notes/factor.md').read())"
    repo.configure(f"class Reads(_Toy):\n    def kernel(self, x, y): y[:] = {reading} * x")
    write(repo.folder / "notes/factor.md", "2")
    repo.commit("")
    write(repo.folder / "notes/factor.md", "3")
    assert "1 wrong" in repo.kernelwatch("compare", "main", expect=1)
