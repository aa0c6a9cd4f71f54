"""`--base-env` and `--head-env`."""

import json
import pickletools
import shlex
import sys

import ml_dtypes
import numpy as np
import pytest

from kernelwatch.explain.findings import Finding
from kernelwatch.explain.findings.packages import package_findings
from kernelwatch.explain.ranking import ranked
from kernelwatch.gate.report.files import read_report, save_report_json
from kernelwatch.gate.report.markdown import report_as_markdown
from kernelwatch.gate.report.merging import merge_reports
from kernelwatch.gate.report.summary import Report
from kernelwatch.gate.report.text import report_as_text
from kernelwatch.model.environments import PackageChange, TwoEnvironments
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.profiles import Loaded
from kernelwatch.verdicts.comparison import Comparison
from kernelwatch.worker.probes.saved_outputs import SavedOutputs, read_outputs, write_outputs
from support.projects import write
from support.pythons import bare_environment, find_python

CHANGES = [
    PackageChange("Python", "3.11.7", "3.12.1"),
    PackageChange("black", "24", None),
    PackageChange("ml-dtypes", "0.4", "0.5"),
    PackageChange("torch", "2.12", "2.13"),
]
SETUP = """
    import dep, setuptools
    macros = [("VALUE", str(dep.VALUE))]
    extension = setuptools.Extension("toy._c", ["c.c"], define_macros=macros)
    setuptools.setup(name="toy", version="1", packages=["toy"], ext_modules=[extension])
"""
EXTENSION = """
    #include <Python.h>
    static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_c", 0, -1};
    PyMODINIT_FUNC PyInit__c(void) {
        PyObject *module = PyModule_Create(&definition);
        PyModule_AddIntConstant(module, "BUILT_WITH", 100 * VALUE + PY_MINOR_VERSION);
        return module;
    }
"""
DOUBLE = "VALUE = 1\ndef double(x, y): y[:] = 2 * x\n"


def install(packages, name, version, source=""):
    write(packages / f"{name}.py", source)
    write(packages / f"{name}-{version}.dist-info/METADATA", f"Name: {name}\nVersion: {version}\n")
    write(packages / f"{name}-{version}.dist-info/RECORD", f"{name}.py,,\n")


def environment(folder, version, source, python=sys.executable, lent=()):
    python, packages = bare_environment(folder, python, *lent)
    install(packages, "dep", version, source)
    install(packages, "aside", version)
    return f"existing:{python}"


def report_with(*verdicts, packages=CHANGES):
    cases = [Comparison(name=f"case{at}", verdict=each, pairs=5) for at, each in enumerate(verdicts)]
    environments = TwoEnvironments("existing:/old", "existing:/new", packages)
    return Report("a" * 40, "a" * 40, selected=len(cases), cases=cases, environments=environments)


@pytest.mark.slow
def test_one_commit_is_slower_and_wrong_with_another_version_of_a_package(repo):
    classes = """
        import toy
        class Double(_Toy):
            params = (["cpu/numpy"], ["float64"], ["128"])
            def kernel(self, x, y): toy.double(x, y)
        def track_value(): return toy.VALUE
        def time_result(): return toy.VALUE + toy.zero()
    """
    repo.configure(classes, threshold=0.9, probes=True)
    repo.commit("from dep import *\ndef zero(): return VALUE\n")
    # Both lie in the working tree, where git does not ignore them.
    old = environment(repo.folder / "old env", "1.0", DOUBLE, lent=["numpy"])
    odd_sizes_broken = "VALUE = 5\ndef double(x, y): y[:] = 2 * x if len(x) % 2 == 0 else x\n"
    new = environment(repo.folder / "new", "2.0", odd_sizes_broken, lent=["numpy"])
    write(repo.folder / "README.md", "A change of prose alone would need no run in one environment.")

    output = repo.kernelwatch(
        "compare", "HEAD", "--head-env", new, expect=1, KERNELWATCH_PYTHON="old env/bin/python"
    )
    report = repo.report()
    assert repo.verdicts() == {
        "double_128_float64_cpu_numpy": "wrong",
        "toy.time_result": "wrong",
        "toy.track_value": "slower",
    }
    assert any(case["probe"] for case in report["cases"])
    packages = [{"name": name, "base": "1.0", "head": "2.0"} for name in ("aside", "dep")]
    assert report["environments"] == {"base": old, "head": new, "packages": packages}
    assert "The environments differ in aside 1.0 -> 2.0 and dep 1.0 -> 2.0." in output
    assert f"in {old} -> the working tree in {new}, " in output.partition("Failed: ")[2]
    assert not (repo.folder / ".asv/results").exists()

    (words,) = (shlex.split(case["reproduce"]) for case in report["cases"] if case["verdict"] == "slower")
    assert words[-4:] == ["--base-env", old, "--head-env", new]
    repo.kernelwatch("explain", *words[2:], "--save-json", ".asv/why.json")
    why = json.loads((repo.folder / ".asv/why.json").read_text())
    assert why["environments"] == report["environments"]
    assert why["cases"][0]["explanation"][0]["text"].count("`dep` (`1.0` to `2.0`)") == 1


@pytest.mark.slow
def test_each_side_is_compiled_with_its_own_python_and_packages(repo, tmp_path):
    repo.configure("")
    config = json.loads((repo.folder / "asv.conf.json").read_text())
    kept = {key: value for key, value in config.items() if not key.endswith("_command")}
    write(repo.folder / "asv.conf.json", json.dumps(kept))
    write(repo.folder / "benchmarks/toy.py", "import toy._c\ndef track_build(): return toy._c.BUILT_WITH")
    write(repo.folder / "setup.py", SETUP)
    write(repo.folder / "c.c", EXTENSION)
    repo.commit()
    old = environment(tmp_path / "old", "1.0", "VALUE = 1", find_python("3.10"))
    new = environment(tmp_path / "new", "2.0", "VALUE = 2")

    flags = "--base-env", old, "--head-env", new
    output = repo.kernelwatch("compare", "HEAD", "HEAD", *flags, expect=1, KERNELWATCH_EXPLAIN=1)
    (case,) = repo.report()["cases"]
    assert (case["base_value"], case["head_value"]) == (110, 200 + sys.version_info.minor)
    assert "Python (`3.10." in case["explanation"][0]["text"]
    assert "The environments differ in Python 3.10." in output
    assert "If this is intended" not in output  # there is no commit whose message could say so

    output = repo.kernelwatch("compare", "HEAD", "HEAD", "-E", old, "-E", new)
    assert shlex.join(flags) in output.partition("Each environment was compared only with itself.")[2]
    assert repo.report()["environments"] is None

    output = repo.kernelwatch("compare", "HEAD", "-E", old, "-E", new, "--head-env", new, expect=2)
    assert f"give --base-env one of: {old}, {new}" in output


def test_the_packages_that_a_case_loads_are_named_first():
    loaded = Loaded(set(), {"torch": "2.12", "numpy": "2", "ml_dtypes": "0.4"}, {}, {})
    (finding,) = package_findings(CHANGES, [loaded])
    assert finding.text == (
        "What the case loads differs in `torch` (`2.12` to `2.13`), `ml-dtypes` (`0.4` to `0.5`) and "
        "Python (`3.11.7` to `3.12.1`); the environments also differ in `black` (`24` to none)."
    )
    (finding,) = package_findings(CHANGES[1:2], [loaded])
    assert finding.text.endswith("`black` (`24` to none), none of which the case was seen to import.")
    assert not list(package_findings([], [loaded]))


def test_the_packages_lead_where_no_file_is_edited_and_are_never_left_out():
    kinds = ("loop_order", "cores", "precision", "copy", "flags", "launches", "dependencies")
    findings = [Finding(kind, "Text.") for kind in kinds]
    assert ranked(findings, None, True)[0].kind == "dependencies"
    assert "dependencies" in [
        each.kind for each in ranked([*findings, Finding("files", "Text.")], None, True)
    ]


def test_environments_with_no_case_in_common_have_no_verdict():
    report = report_with("fixed", "new", "skipped")
    assert report.exit_code == 3
    assert "No case ran in both environments." in report_as_text(report)
    assert report_with("fixed", "unchanged").exit_code == 0


def test_a_saved_report_keeps_its_environments_and_merges_only_with_its_like(tmp_path):
    report = report_with("unchanged", packages=[PackageChange("@all", "<b>", None)])
    save_report_json(tmp_path / "report.json", report)
    merged = merge_reports([read_report(tmp_path / "report.json")])
    assert merged.environments == report.environments
    markdown = report_as_markdown(merged)
    assert "`aaaaaaaaaa in existing:/old -> aaaaaaaaaa in existing:/new`" in markdown
    assert "The environments differ in `@all <b> -> none`." in markdown
    with pytest.raises(BadInputError, match="different environments"):
        merge_reports([report, Report(report.base, report.head)])


def test_a_probes_outputs_name_nothing_private_to_one_numpy(tmp_path):
    outputs = {
        "transposed": np.arange(6.0).reshape(2, 3).T,
        "strided": np.arange(6)[::2],
        "narrow": np.ones(3, ml_dtypes.bfloat16),
        "empty": np.ones((0, 2), bool),
        "scalar": np.array(2j),
    }
    write_outputs(tmp_path / "file", SavedOutputs(outputs, frozenset("a")))
    texts = [text for _, text, _ in pickletools.genops((tmp_path / "file").read_bytes())]
    assert {text for text in texts if str(text).startswith("numpy")} == {"numpy"}
    for name, values in read_outputs(tmp_path / "file").outputs.items():
        np.testing.assert_array_equal(values, outputs[name], strict=True)
