"""Each test builds a program on two sides and runs it: a stale object would print the first one's number."""

import os
import shutil
import subprocess

import pytest

from kernelwatch.builds.compiler_wrappers import journal_of, through_the_cache, trim
from support.projects import write

MAIN = '#include "value.h"\nint printf(const char *, ...);\nint main(void) { printf("%d", VALUE); }\n'
FILES = {"src/main.c": MAIN, "late/value.h": "#define VALUE 1\n", "early/other.h": ""}
COMMAND = '${CC:-cc} $FLAGS -I"$PWD/early" -Ilate -c "$PWD/src/main.c" -o main.o'


@pytest.fixture
def build(tmp_path):
    def run(files=(), command=COMMAND, **variables):
        side = tmp_path / f"side {len(list(tmp_path.glob('side*')))}"
        for name, text in (FILES | dict(files)).items():
            if text is not None:
                write(side / "project" / name, text)
        variables = through_the_cache(os.environ | variables, tmp_path / "cache", side)
        line = f"{command} && {shutil.which('cc')} main.o && ./a.out"
        run.folder = side / "project"
        run.done = subprocess.run(
            line, shell=True, cwd=run.folder, env=variables, capture_output=True, text=True
        )
        return run.done.stdout, *(outcome for outcome, _ in journal_of(side))

    return run


def script(path, text):
    write(path, f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_only_a_change_to_what_the_compiler_reads_compiles_again(build):
    assert build() == ("1", "compiled")
    assert build({"early/other.h": "#error", "README": ""}) == ("1", "reused")
    assert build({"src/main.c": MAIN.replace("VALUE", "2")}) == ("2", "compiled")
    assert build({"late/value.h": "#define VALUE 3\n"}) == ("3", "compiled")
    assert build({"early/value.h": "#define VALUE 4\n"}) == ("4", "compiled")
    assert build({"src/value.h": "#define VALUE 5\n"}) == ("5", "compiled")
    assert build({"late/value.h": None}) == ("", "failed")
    assert "value.h: No such file" in build.done.stderr
    assert build() == ("1", "reused")


@pytest.mark.parametrize(
    ("header", "before", "after"),
    [
        (
            '#if __has_include("new.h")\n#define VALUE 2\n#else\n#define VALUE 1\n#endif\n',
            {},
            {"early/new.h": ""},
        ),
        (
            '#define NAME "new.h"\n#include NAME\n',
            {"early/new.h": "#define VALUE 1\n"},
            {"late/new.h": "#define VALUE 2\n"},
        ),
        (
            '__asm__(".data\\nv: .incbin \\"v.bin\\"\\n.text"); extern char v asm("v");\n#define VALUE v\n',
            {"v.bin": "\1"},
            {"v.bin": "\2"},
        ),
    ],
    ids=["has_include", "computed include", "incbin"],
)
def test_files_that_no_list_of_dependencies_names_count(build, header, before, after):
    files = {"late/value.h": header} | before
    assert [build(files), build(files | after)] == [("1", "compiled"), ("2", "compiled")]


def test_a_precompiled_header_hides_no_edit(build):
    command = f"cc -x c-header late/value.h && {COMMAND}"
    for value in "12":
        files = {"late/value.h": '#include "inner.h"\n', "late/inner.h": f"#define VALUE {value}\n"}
        assert build(files, command) == (value, "compiled")


def test_flags_count_even_those_that_a_wrapper_adds(build, tmp_path):
    files = {"late/value.h": ""}
    wrapper = script(tmp_path / "own/cc", 'exec cc $ADDED "$@"')
    assert [build(files, FLAGS=f"-DVALUE={n}")[0] for n in "12"] == ["1", "2"]
    assert [build(files, CC=wrapper, ADDED=f"-DVALUE={n}")[0] for n in "34"] == ["3", "4"]
    assert [build(files | {"flags": f"-DVALUE={n}"}, FLAGS="@flags")[0] for n in "56"] == ["5", "6"]


def test_a_path_in_a_macro_is_the_sides_own(build):
    files = {"src/main.c": "int puts(const char *);\nint main(void) { puts(DATA); }\n"}
    for _ in range(2):
        assert build(files, 'cc "-DDATA=\\"$PWD\\"" -c src/main.c')[0] == f"{build.folder}\n"


@pytest.mark.parametrize("form", ["{}", "sh {} -O1"])
def test_a_users_own_compiler_sees_each_source_once(build, tmp_path, form):
    compiler = form.format(script(tmp_path / "logging", f'echo "$@" >> {tmp_path}/log; exec cc "$@"'))
    assert [build(CC=compiler), build(CC=compiler)] == [("1", "compiled"), ("1", "reused")]
    assert (tmp_path / "log").read_text().count("main.c") == 1


def test_a_reused_object_brings_its_warnings_and_dependencies(build):
    for outcome in ("compiled", "reused"):
        files = {"late/value.h": "#warning mind\n#define VALUE 1\n"}
        assert build(files, FLAGS="-MMD -MQ target -MF main.dep") == ("1", outcome)
        rule = (build.folder / "main.dep").read_text()
        assert rule.startswith(f"target: {build.folder}/src/main.c ".replace("side ", "side\\ "))
        assert "late/value.h" in rule
        assert "#warning mind" in build.done.stderr


def test_a_damaged_entry_is_made_again_and_the_oldest_go_first(build, tmp_path):
    build()
    (entry,) = tmp_path.glob("cache/objects/*/*")
    entry.write_bytes(entry.read_bytes()[:-9])
    assert [build(), build(FLAGS="-O1"), build()] == [("1", "compiled"), ("1", "compiled"), ("1", "reused")]
    trim(tmp_path / "cache", entry.stat().st_size)
    assert list(tmp_path.glob("cache/objects/*/*")) == [entry]
