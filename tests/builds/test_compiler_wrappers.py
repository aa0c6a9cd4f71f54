"""Each test builds a program on several sides and runs it: a stale object would print an earlier number."""

import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

from kernelwatch.builds.compiler_caches import COMPILER_CACHE_HINT
from kernelwatch.builds.compiler_wrappers import compilation_notes, headers_from_outside, wrapped_compilers
from support.projects import write

MAIN = '#include "value.h"\nint printf(const char *, ...);\nint main(void) { printf("%d", VALUE); }\n'
FILES = {"src/main.c": MAIN, "late/value.h": "#define VALUE 1\n", "early/other.h": ""}
COMMAND = '${CC:-cc} -g $FLAGS -I"$PWD/early" -Ilate -c "$PWD/src/main.c" -o main.o'
SLOW_SCCACHE = pytest.param("sccache", marks=pytest.mark.slow)

with_a_cache = pytest.mark.parametrize("cache", ["ccache", SLOW_SCCACHE])
with_ccache = pytest.mark.parametrize("cache", ["ccache"])
with_or_without_a_cache = pytest.mark.parametrize("cache", ["ccache", SLOW_SCCACHE, None])


def script(path, text):
    write(path, f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


class Builder:
    """Its path has one cache at most. A compilation shows as a run of the assembler."""

    def __init__(self, folder, cache):
        self.root, self.programs = folder, folder / "bin"
        script(self.programs / "as", f'echo >> {folder}/assembled; exec {shutil.which("as")} "$@"')
        for name in filter(None, ["cc", "gcc", "g++", "ld", "sh", cache]):
            (self.programs / name).symlink_to(shutil.which(name) or pytest.skip(f"needs {name}"))

    def __call__(self, files=(), command=COMMAND, link="cc main.o", **variables):
        """What the program printed, and how its object came about."""
        self.side = self.root / f"side {len(list(self.root.glob('side*')))}"
        self.checkout = self.side / "project"
        for name, text in (FILES | dict(files)).items():
            if text is not None:
                write(self.checkout / name, text)
        write(self.root / "assembled", "")
        variables = {"PATH": str(self.programs), "HOME": str(self.root / "home")} | variables
        options = {"shell": True, "cwd": self.checkout, "capture_output": True, "text": True}
        with wrapped_compilers(variables, self.root / "cache", self.side) as variables:
            self.compiler = subprocess.run(command, env=variables, **options)
        if self.compiler.returncode:
            return "", "failed"
        printed = subprocess.run(f"{link} && ./a.out", check=True, **options).stdout
        return printed, "compiled" if (self.root / "assembled").read_text() else "reused"

    def notes(self, role="head", is_new=True):
        return compilation_notes(role, self.side, self.checkout, is_new)


@pytest.fixture
def build(tmp_path, cache):
    return Builder(tmp_path, cache)


@with_or_without_a_cache
def test_only_a_change_to_what_the_compiler_reads_compiles_again(build, cache):
    again = "reused" if cache else "compiled"
    assert build() == ("1", "compiled")
    assert build({"early/other.h": "#error", "README": ""}) == ("1", again)
    assert build({"src/main.c": MAIN.replace("VALUE", "2")}) == ("2", "compiled")
    assert build({"late/value.h": "#define VALUE 3\n"}) == ("3", "compiled")
    assert build({"early/value.h": "#define VALUE 4\n"}) == ("4", "compiled")
    assert build({"src/value.h": "#define VALUE 5\n"}) == ("5", "compiled")
    assert build({"src/main.c": f"\n{MAIN}"}) == ("1", "compiled")  # a profile would name the wrong line
    assert build({"late/value.h": None}) == ("", "failed")
    assert build.compiler.stderr.count("value.h: No such file") == 1
    assert build.notes() == ["The build of head went on although src/main.c did not compile."]
    assert build() == ("1", again)


@with_a_cache
def test_sides_share_objects_though_they_build_in_temporary_folders(build, tmp_path):
    for number, outcome in enumerate(["compiled", "reused"]):
        write(tmp_path / f"tmp{number}/value.h", "#define VALUE 2\n")
        command = f'P="$PWD"; cd {tmp_path}/tmp{number}; cc -g -I"$PWD" -c "$P/src/main.c" -o "$P/main.o"'
        assert build(command=command) == ("2", outcome)


@with_a_cache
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


@with_a_cache
def test_a_precompiled_header_hides_no_edit(build):
    command = f"cc -g -x c-header late/value.h && {COMMAND}"
    for value in "12":
        files = {"late/value.h": '#include "inner.h"\n', "late/inner.h": f"#define VALUE {value}\n"}
        assert build(files, command) == (value, "compiled")


@with_a_cache
@pytest.mark.parametrize("folder", ["early", "late"])
def test_a_precompiled_header_counts_though_it_was_made_from_another_file(build, folder):
    command = f"cc -g -x c-header other.h -o {folder}/value.h.gch && {COMMAND}"
    assert [build({"other.h": f"#define VALUE {n}\n"}, command)[0] for n in "23"] == ["2", "3"]


@with_a_cache
@pytest.mark.parametrize("flag", ["-fprofile-use", "-fstack-usage", "-save-temps=obj", "-Wa,early/other.h"])
def test_a_flag_that_reads_or_writes_other_files_is_never_cached(build, flag):
    assert [build(FLAGS=flag), build(FLAGS=flag)] == [("1", "compiled")] * 2


@with_ccache
@pytest.mark.parametrize(("flag", "printed"), [("-MM", "late/value.h"), ("-E", 'printf("%d", 1)')])
def test_a_flag_that_overrules_c_still_prints_its_output(build, flag, printed):
    build(command=f"cc -c {flag} -Ilate src/main.c && {COMMAND}")
    assert printed in build.compiler.stdout


@with_a_cache
def test_flags_count_even_those_that_a_users_script_adds(build, tmp_path):
    files = {"late/value.h": ""}
    compiler = script(tmp_path / "scripts/cc", 'exec cc $ADDED "$@"')
    assert [build(files, FLAGS=f"-DVALUE={n}")[0] for n in "12"] == ["1", "2"]
    assert [build(files, CC=compiler, ADDED=f"-DVALUE={n}")[0] for n in "34"] == ["3", "4"]
    assert [build(files | {"flags": f"-DVALUE={n}"}, FLAGS="@flags")[0] for n in "56"] == ["5", "6"]
    files = {"late/value.h": "enum small { A };\n#define VALUE (int) sizeof(enum small)\n"}
    for words in (compiler, f"sh {compiler}"):
        assert [build(files, CC=words, ADDED=flag)[0] for flag in ("", "-fshort-enums")] == ["4", "1"]


@with_a_cache
def test_another_compiler_under_the_same_name_size_and_time_compiles_again(build, tmp_path):
    for mark in "12":
        compiler = script(tmp_path / "scripts/cc", f'exec cc "$@" # {mark}')
        os.utime(compiler, (1, 1))
        assert build(CC=compiler) == ("1", "compiled")


@with_a_cache
@pytest.mark.parametrize("path", ["DATA", "__FILE__"])
def test_a_path_that_is_compiled_in_never_leads_to_the_other_side(build, path):
    files = {"src/main.c": f"int puts(const char *);\nint main(void) {{ puts({path}); }}\n"}
    flag = '"-DDATA=\\"$PWD/src/main.c\\""' if path == "DATA" else ""
    for _ in range(2):
        printed, _ = build(files, f'cc {flag} -c "$PWD/src/main.c" -o main.o')
        assert build.checkout / printed.strip() == build.checkout / "src/main.c"


@with_a_cache
@pytest.mark.parametrize("form", ["{script}", "{script} -O1", "{cache} cc", "{bin}/{cache} {bin}/cc"])
def test_a_users_own_compiler_or_launcher_is_cached_once_and_in_our_folder(build, cache, tmp_path, form):
    compiler = script(tmp_path / "users-compiler", 'exec cc "$@"')
    compiler = form.format(script=compiler, cache=cache, bin=build.programs)
    assert [build(CC=compiler), build(CC=compiler)] == [("1", "compiled"), ("1", "reused")]
    assert any((tmp_path / "cache" / cache).iterdir()) and not (tmp_path / "home").exists()


@with_ccache
def test_a_users_links_to_ccache_and_settings_bring_no_stale_object(build, tmp_path):
    (links := tmp_path / "links").mkdir()
    (links / "cc").symlink_to(shutil.which("ccache"))
    write(tmp_path / "home/.config/ccache/ccache.conf", "ignore_options = -f*\ndepend_mode = true\n")
    sloppy = {"CCACHE_IGNOREOPTIONS": "-f*", "CCACHE_DIRECT": "1", "CCACHE_DIR": str(tmp_path / "users")}
    sloppy["PATH"] = f"{links}:{build.programs}"
    files = {"late/value.h": "enum small { A };\n#define VALUE (int) sizeof(enum small)\n"}
    outcomes = [build(files, FLAGS=flag, **sloppy) for flag in ("", "-fshort-enums", "")]
    assert outcomes == [("4", "compiled"), ("1", "compiled"), ("4", "reused")]
    assert build.notes() == ["The build of head compiled 0 of 1 source files."]
    assert not (tmp_path / "users").exists()


@with_a_cache
def test_a_reused_object_brings_its_warnings_dependencies_and_outside_headers(build, tmp_path):
    write(outside := tmp_path / "outside/tune.h", "")
    for outcome in ("compiled", "reused"):
        files = {"late/value.h": "#include <tune.h>\n#warning mind\n#define VALUE 1\n"}
        flags = f"-MMD -MQ target -MF main.dep -isystem {outside.parent}"
        assert build(files, FLAGS=flags) == ("1", outcome)
        rule = (build.checkout / "main.dep").read_text()
        first_words = rule.replace("\\\n ", "").replace("side\\ ", "side ")
        assert first_words.startswith(f"target: {build.checkout}/src/main.c ")
        assert "late/value.h" in rule
        assert "#warning mind" in build.compiler.stderr
        assert headers_from_outside(build.side) == {str(outside)}


@with_a_cache
def test_a_damaged_or_unusable_cache_only_costs_time(build, cache, tmp_path):
    build()
    for entry in filter(Path.is_file, (tmp_path / "cache" / cache).rglob("*")):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert build() == ("1", "compiled")
    (build.programs / cache).unlink()
    script(build.programs / cache, "exit 1")
    assert build() == ("1", "compiled")


@with_ccache
def test_the_notes_count_what_was_compiled_and_a_user_may_turn_the_cache_off(build):
    for variables, compiled in (({}, 1), ({}, 0), ({"CCACHE_DISABLE": "1"}, 1)):
        assert build(**variables) == ("1", "compiled" if compiled else "reused")
        assert build.notes() == [f"The build of head compiled {compiled} of 1 source files."]


@pytest.mark.parametrize("cache", [None])
def test_the_hint_comes_once_and_only_after_a_compilation(build):
    build()
    assert build.notes("base") == ["The build of base compiled 1 of 1 source files."]
    assert build.notes("head") == ["The build of head compiled 1 of 1 source files.", COMPILER_CACHE_HINT]
    assert build.notes(is_new=False) == []
    build(command="cc --version", link="cc -Ilate src/main.c")
    assert build.notes() == []


@pytest.mark.parametrize("cache", [SLOW_SCCACHE])
def test_sccaches_server_is_our_own_and_ends_with_the_build(build, tmp_path):
    def servers():
        programs = psutil.process_iter(["name", "environ"])
        stores = (each.info["environ"] or {} for each in programs if each.info["name"] == "sccache")
        return [each for each in stores if each.get("SCCACHE_DIR", "").startswith(str(tmp_path))]

    users = {"SCCACHE_DIR": str(tmp_path / "users"), "SCCACHE_SERVER_UDS": str(tmp_path / "users.socket")}
    with (
        pytest.raises(KeyError),
        wrapped_compilers({"PATH": str(build.programs)} | users, tmp_path, tmp_path),
    ):
        (server,) = servers()
        assert not set(users.values()) & set(server.values())
        raise KeyError
    assert servers() == []


@pytest.mark.slow
@with_a_cache
def test_cuda_code_that_only_the_host_compiles_counts(build):
    nvcc = shutil.which("nvcc") or pytest.skip("needs nvcc")
    source = "#include <stdio.h>\n__global__ void kernel() {}\nint main() {\n#ifndef __CUDA_ARCH__\n"
    source += '#include "value.h"\nprintf("%d", VALUE + EXTRA);\n#endif\n}\n'

    def built(value, extra):
        files = {"main.cu": source, "value.h": f"#define VALUE {value}\n"}
        dependencies = "--generate-dependencies-with-compile --dependency-output main.d"  # as PyTorch asks
        command = f"$PYTORCH_NVCC {dependencies} -DEXTRA={extra} -c main.cu -o main.o"
        return build(files, command, f"{nvcc} main.o", PYTORCH_NVCC=nvcc)

    assert [built(1, 0), built(1, 0)] == [("1", "compiled"), ("1", "reused")]
    assert "value.h" in (build.checkout / "main.d").read_text()
    assert [built(2, 0), built(2, 1)] == [("2", "compiled"), ("3", "compiled")]


@with_ccache
def test_the_folders_in_cythons_comments_do_not_count(build):
    for number, outcome in enumerate(["compiled", "reused"]):
        comment = f"/* Generated by Cython in side {number}, with /tmp/pip-build-env-{number} */\n"
        assert build({"src/main.c": comment + MAIN}) == ("1", outcome)
