"""Whether two sides differ in anything that a trace names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import PurePath

from kernelwatch.change_impact.files import CHECKOUT, SUITE, WORKING_TREE, Files, differ
from kernelwatch.change_impact.functions import MODULE_LEVEL, PythonSource
from kernelwatch.model.traces import Code, Trace

FunctionName = tuple[str, str]  # a file's name, and a function's name in it

_METADATA = re.compile(r".*\.(dist|egg)-info/")  # the README and the version, but no code


class Difference:
    def __init__(self, files: Sequence[Files]) -> None:
        """`files` holds base's, then head's."""
        self._files = files
        self._source, self._changed_parts = cache(self._parsed), cache(self._compared_parts)
        self._depends_on_the_commit = cache(self._mentions_the_commit)
        base, head = (each.relevant_files for each in files)
        one_sided = (name for name in base.keys() ^ head.keys() if name.startswith(CHECKOUT))
        self._one_sided = {name.rpartition("/")[2].encode() for name in one_sided if not name.endswith(".py")}

    def in_files(self, names: Iterable[str]) -> set[str]:
        """The named files whose content differs, but for metadata and the working tree's shared files."""
        compared = (name for name in names if not name.startswith(WORKING_TREE) and not _METADATA.match(name))
        return {name for name in compared if differ(self._files, name)}

    def modules_in(self, traces: Sequence[Trace]) -> set[str]:
        """The modules and shared libraries that either side loaded."""
        return {
            name
            for files, trace in zip(self._files, traces, strict=True)
            for name in files.names_in_commit(trace.loaded | {each.file for each in trace.ran})
        }

    def in_code(self, traces: Sequence[Trace]) -> set[str]:
        """The modules and libraries in which the sides ran different code."""
        loaded = self.modules_in(traces)
        edited = {name: self._changed_parts(name) for name in self.in_files(loaded)}
        differing = set(filter(self._depends_on_the_commit, loaded))
        differing |= {name for name, parts in edited.items() if MODULE_LEVEL in parts}
        if differing:
            return differing
        if any(trace.is_partial for trace in traces):
            return {name for name, parts in edited.items() if parts}
        ran = [self._functions(side, trace.ran) for side, trace in enumerate(traces)]
        # A function that was added or removed may send unchanged code another way. The suite's references
        # are left out, since one side may have found its own in a cache.
        differing = {name for name, _ in ran[0] ^ ran[1] if not name.startswith(SUITE)}
        changed = {(name, function) for name, parts in edited.items() for function in parts}
        differing |= {name for name, _ in changed & (ran[0] | ran[1])}
        if changed and not differing:
            for side, trace in enumerate(traces):
                differing |= {name for name, _ in self._read_by_a_compiler(side, trace, loaded, changed)}
        return differing

    def _read_by_a_compiler(
        self, side: int, trace: Trace, loaded: set[str], changed: set[FunctionName]
    ) -> set[FunctionName]:
        """The changed functions that a JIT compiler may have read, found by name: no trace shows them."""
        files = self._files[side]
        # Triton reads every kernel's text as it is defined, and tells which ones it went on to compile.
        read = files.names_in_commit(trace.read_as_source)
        as_text = {name for name in read if b"triton" not in files.text_of(name)}
        reached_as_text = {each for each in changed if each[0] in as_text}
        if not trace.compiled and not any(b"numba" in files.text_of(name) for name, _ in changed):
            return reached_as_text
        sources = {name: source for name in loaded if (source := self._source(side, name))}
        roots = set[FunctionName]()
        for code in trace.compiled:
            for name, function in self._functions(side, [code]):
                if function.rpartition(".")[2] != code.name:  # a closure, which may have been given any other
                    return changed
                roots.add((name, function))
        roots |= {(name, hook) for name, source in sources.items() for hook in source.compiler_hooks}
        reached = _names_reached(roots, sources)
        return reached_as_text | {
            each for each in changed if each in roots or each[1].rpartition(".")[2] in reached
        }

    def may_reach_a_change(self, traces: Sequence[Trace]) -> bool:
        """Whether a function that ran names one that changed, even indirectly. Other inputs may run it."""
        loaded = self.modules_in(traces)
        changed = {
            (name, function) for name in self.in_files(loaded) for function in self._changed_parts(name)
        }
        unloaded = {
            _module_name(name) for name in self._changed_modules - loaded
        }  # a function may import one
        for side, trace in enumerate(traces):
            sources = {name: source for name in loaded if (source := self._source(side, name))}
            ran = {each for each in self._functions(side, trace.ran | trace.compiled) if each[0] in sources}
            names = _names_reached(ran, sources)
            if any(function.rpartition(".")[2] in names for _, function in changed) or names & unloaded:
                return True
        return False

    @cached_property
    def _changed_modules(self) -> set[str]:
        names = {
            name for files in self._files for name in files.relevant_files if name.endswith((".py", ".so"))
        }
        return self.in_files(name for name in names if not name.startswith((SUITE, CHECKOUT)))

    def _functions(self, side: int, codes: Iterable[Code]) -> set[FunctionName]:
        functions = set[FunctionName]()
        for code in codes:
            if code.name == "<module>":
                continue
            for name in self._files[side].names_in_commit([code.file]):
                source = self._source(side, name)
                functions.add((name, source.function_at(code.line) if source else MODULE_LEVEL))
        return functions

    def _compared_parts(self, name: str) -> set[str]:
        base, head = self._source(0, name), self._source(1, name)
        if not base or not head:
            return {MODULE_LEVEL}
        return {part for part in base.parts | head.parts if base.parts.get(part) != head.parts.get(part)}

    def _parsed(self, side: int, name: str) -> PythonSource | None:
        if side and not differ(self._files, name):
            return self._source(0, name)
        try:
            path = self._files[side].path_of(name)
            return PythonSource(path.read_bytes(), path.name) if name.endswith(".py") else None
        except (OSError, SyntaxError, ValueError, RecursionError):  # such as a newer Python's syntax
            return None

    def _mentions_the_commit(self, name: str) -> bool:
        """Whether a module names ASV_COMMIT, or a file that one side lacks: testing for it opens nothing."""
        text = self._files[1].text_of(name) if name.endswith(".py") else b""
        quoted = (word + quote for word in self._one_sided for quote in (b'"', b"'"))
        return any(word in text for word in (b"ASV_COMMIT", *quoted))


def _names_reached(roots: Iterable[FunctionName], sources: Mapping[str, PythonSource]) -> set[str]:
    """The names in these functions, and those that each name is defined from, in any of the sources."""
    reached = {word for name, function in roots for word in sources[name].mentions[function]}
    waiting = set(reached)
    while waiting:
        word = waiting.pop()
        further = {each for source in sources.values() for each in source.bindings.get(word, ())} - reached
        reached, waiting = reached | further, waiting | further
    return reached


def _module_name(file: str) -> str:
    path = PurePath(file)
    return (path.parent if path.stem == "__init__" else path).name.partition(".")[0]
