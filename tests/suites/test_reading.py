"""Reading a file of either format: as people save it, and with the mistakes that they make."""

import json
import time
from itertools import count

import jsonschema
import pytest
import yaml

from kernelwatch.cli import main
from kernelwatch.model.errors import BadInputError
from kernelwatch.suites.folder import suite_files
from kernelwatch.suites.reading import read_suite, schema_of
from support.projects import ROOT

SHARED = ROOT.parent / "shared/data"
OPENCL = """\
- suite_name: one
  kernel_file: k.cl
  timer: {prefix: p, repeat: 2}
  kernels:
    - name: scale
      suffix: 1.10
      global_work_size: [1000]
      local_work_size: [8]
      args:
        - {name: x, type: array, shape: [1000], value: {method: random, value: [0.001, 2]}}
        - {name: n, type: int, value: {value: 1000}}
"""
GEMM = """\
gemm_tests:
  - name: one
    a_type: f32
    b_type: f32
    c_type: f32
    acc_type: f32
    storage_format: row-major
    m: [1000, 2]
    n: 3
    k: 4
    alpha: 0.001
    beta: 0
"""


@pytest.fixture
def read(tmp_path):
    def run(content):
        (tmp_path / "s.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_suite(tmp_path / "s.yaml", tmp_path)

    return run


def essence(suite):
    return [(case.label, case.size, case.version, case.parameters()) for case in suite.cases], suite.warnings


@pytest.mark.parametrize("clean", [OPENCL, GEMM], ids=["opencl", "gemm"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "  # é\r\n"),
        lambda text: f"---\n\n{text}...\n---\n",
        lambda text: text.replace("0.001", "1e-3").replace("1000", "1e3"),
        lambda text: text.replace("0.001", "'0.001'").replace("1000", '"1000"'),
        lambda text: text.replace("1000", "&size 1000", 1).replace("shape: [1000]", "shape: [*size]"),
        lambda text: text.replace("n: 3", "<<: [{n: 3, k: 9}, {n: 7}]").replace(
            "repeat: 2", "<<: {repeat: 2}"
        ),
        lambda text: text.replace("      args:", "      definition:\n      args:").replace(
            "k: 4", "k: 4\n    lda: ~"
        ),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, clean, save):
    assert essence(read(save(clean))) == essence(read(clean))


def test_a_name_that_looks_like_a_number_stays_as_typed(read):
    assert read(OPENCL).cases[0].label == "p.scale.1.10"


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (
            OPENCL,
            "type: int",
            "type: itn",
            ":11: [0].kernels[0].args[1].type: 'itn' is unknown; did you mean 'int'?",
        ),
        (OPENCL, "method: random", "method: rand", "method: 'rand' is unknown; did you mean 'random'?"),
        (OPENCL, "type: array", "type: array, dtype: flaot32", "did you mean 'float32'?"),
        (
            OPENCL,
            "kernel_file",
            "kernal_file",
            "kernel_file is missing; did you mean it by 'kernal_file', on line 2?",
        ),
        (OPENCL, "repeat: 2", "repeat: 0", ":3: [0].timer.repeat: should be greater than or equal to 1"),
        (
            OPENCL,
            "value: {value: 1000}",
            "value: 3",
            ":11: [0].kernels[0].args[1].value: must be a map of keys, not '3'",
        ),
        (
            OPENCL,
            "{value: 1000}",
            "{value: 1.5}",
            ":11: [0].kernels[0].args[1]: the value 1.5 does not fit int",
        ),
        (OPENCL, "{value: 1000}", "{value: 3000000000}", "does not fit int"),
        (OPENCL, "{value: 1000}", "{value: many}", "args[1].value.value: should be a valid"),
        (OPENCL, "[0.001, 2]", "[2, 1]", "run from low to high"),
        (OPENCL, "method: random, ", "", "2 constants do not fill a last axis of 1000"),
        (
            OPENCL,
            "size: [8]",
            "size: [8, 8]",
            ":8: [0].kernels[0].local_work_size: [8, 8] must have one size",
        ),
        (OPENCL, "size: [8]", "size: [[8], [x]]", "local_work_size[1][0]: should be a valid integer"),
        (OPENCL, "size: [1000]", "size: 1000", "global_work_size: must be a list"),
        (OPENCL, "suffix: 1.10", "reference: __import__('os').getcwd()", ":6: [0].kernels[0].reference: "),
        (OPENCL, "suffix: 1.10", "name: other", ":6: name is already given, on line 5"),
        (OPENCL, "suffix: 1.10", "suffix: *nowhere", ":6: *nowhere has no finished anchor"),
        (OPENCL, "      suffix", "\tsuffix", ":6: found a tab character"),
        (OPENCL, "suffix: ", "suffix:\u00a0", ":6: this line has a no-break space"),
        (OPENCL, "- suite", "  suite", "start this one with `- `"),
        (
            GEMM,
            "b_type: f32",
            "b_type: f16",
            ":4: gemm_tests[0].b_type: 'f16' is unknown; did you mean 'fp16'?",
        ),
        (
            GEMM,
            "row-major",
            "[row-major, colum-major]",
            "storage_format[1]: 'colum-major' is unknown; did you mean 'column-major'?",
        ),
        (GEMM, "[1000, 2]", "[]", ":8: gemm_tests[0].m: "),
        (GEMM, "gemm_tests", "gem_tests", ":1: gem_tests: a file holds a list of OpenCL suites, or"),
        (GEMM, "  - name", "\t- name", ":2: a tab, backtick, @ or % cannot stand here"),
        (GEMM, GEMM, f"```yaml\n{GEMM}```\n", ":1: a tab, backtick, @ or % cannot stand here"),
        (GEMM, GEMM, "# nothing\n", "is empty"),
        (GEMM, "beta: 0\n", "beta: 0\n---\na: 1\n", ":14: a second document"),
    ],
    ids=count(),
)
def test_a_mistake_is_named_with_its_line_and_nothing_runs(tmp_path, capsys, text, old, new, message):
    assert old in text
    (tmp_path / "s.yaml").write_text(text.replace(old, new))
    assert main(["suite", str(tmp_path / "s.yaml"), "--save-json", str(tmp_path / "out.json")]) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert (err.count("\n"), "s.yaml" in err, out, (tmp_path / "out.json").exists()) == (1, True, "", False)


def test_an_unknown_key_is_a_warning_with_the_nearest_word(read):
    (warning,) = read(OPENCL.replace("repeat", "repaet")).warnings
    assert warning.endswith(
        "s.yaml:3: [0].timer.repaet: this key is unknown, and ignored; did you mean 'repeat'?"
    )
    (warning,) = read(GEMM + "    transa: true\n").warnings
    assert warning.endswith(
        ":13: gemm_tests[0].transa: this key is unknown, and ignored; did you mean 'transA'?"
    )


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 30)
)
CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 2000))
SWEEP = str([[size] for size in range(1, 1000)])


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * 2_000_000, "larger than a suite may be"),
        (BOMB, "more than 500,000 values"),
        (CHAIN, "nested more than 32 deep"),
        ("[" * 900_000, "nest"),
        ("&a [*a]", "no finished anchor"),
        (
            OPENCL.replace("size: [1000]", f"size: {SWEEP}").replace("size: [8]", f"size: {SWEEP}"),
            "the limit is 200,000",
        ),
        (
            GEMM.replace("n: 3", "n: {lb: 1, ub: 2000000000}").replace("k: 4", "k: {lb: 1, ub: 2000000000}"),
            "cases",
        ),
    ],
    ids=range(7),
)
def test_a_file_past_a_limit_is_refused_before_it_is_expanded(read, text, limit):
    started = time.process_time()
    with pytest.raises(BadInputError, match=limit):
        read(text)
    assert time.process_time() - started < 10  # expanding any of them would take far longer


@pytest.mark.parametrize("format", ["opencl", "gemm"])
def test_the_published_schema_is_the_models_own(format):
    assert json.loads((ROOT / f"docs/schemas/{format}.json").read_text()) == schema_of(format)


@pytest.mark.parametrize(
    "path",
    [*suite_files(ROOT / "benchmarks/suites").values(), *sorted(SHARED.rglob("*.yaml"))],
    ids=lambda path: path.stem,
)
def test_every_example_meets_its_schema_and_a_wrong_type_does_not(path):
    schema = schema_of(read_suite(path, ROOT).format)
    jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(path.read_text().replace("type: ", "type: no-such-")), schema)


def test_a_listing_has_one_record_for_each_case_of_the_file(tmp_path, capsys):
    text = GEMM.replace("[1000, 2]", "[2, 2, 0, 2000000000]")
    (tmp_path / "s.yaml").write_text(text)
    assert (
        main(
            [
                "suite",
                str(tmp_path / "s.yaml"),
                "--list",
                "--verbose",
                "--save-json",
                str(tmp_path / "o.json"),
            ]
        )
        == 0
    )
    records = json.loads((tmp_path / "o.json").read_text())
    assert [record["status"] for record in records] == ["listed", "listed", "skipped", "listed"]
    assert len({record["name"] for record in records}) == 4
    assert (records[2]["reason"] is not None, "48 GFLOP" in records[3]["notes"]) == (True, True)
    assert capsys.readouterr().out.count("alpha=0.001") == 4


@pytest.mark.skipif(not SHARED.exists(), reason="AOCL-DLP's own files are not at hand")
def test_aocl_dlps_files_list_exactly_their_cases(tmp_path):
    for name, counts in json.loads((SHARED / "gemm-configs/counts.json").read_text()).items():
        assert (
            main(
                [
                    "suite",
                    str(SHARED / "gemm-configs" / name),
                    "--list",
                    "--save-json",
                    str(tmp_path / "o.json"),
                ]
            )
            == 0
        )
        statuses = [record["status"] for record in json.loads((tmp_path / "o.json").read_text())]
        assert (statuses.count("listed"), statuses.count("skipped")) == (counts["valid"], counts["invalid"])
