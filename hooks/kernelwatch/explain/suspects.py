"""The edits that can lie behind one case's verdict, because the case ran them."""

import re
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import NamedTuple

from kernelwatch.change_impact.change import LIBRARY
from kernelwatch.change_impact.files import CHECKOUT, differ
from kernelwatch.explain.edits import Edit
from kernelwatch.explain.execution import Execution, FunctionKey
from kernelwatch.explain.parts import UNNAMED, SourcePart
from kernelwatch.explain.profiles import Shift

_FARTHEST = 6  # steps from an edit, through the names that refer to it, to a function that ran
_COMPILERS = re.compile(r"\b(numba|triton)\b")


class Use(IntEnum):
    """How a case was seen to use an edit, the most direct way first."""

    RAN = auto()
    LOADED = auto()  # in a library or a file, or as a module was imported
    PREPARED = auto()  # it ran, but not in the timed call
    POSSIBLE = auto()  # code that ran names it, and some of what ran could not be traced
    UNSEEN = auto()  # only its file was loaded


SEEN = (Use.RAN, Use.PREPARED)


@dataclass(eq=False)
class Suspect:
    edit: Edit
    use: Use
    users: list[FunctionKey] = field(default_factory=list)  # whose time includes the edit's, besides its own
    weight: float = 0.0  # how much more these cost on head, roughly
    shift: Shift | None = None  # by the sampled stacks
    is_only_on_base: bool = False  # whether base was seen to use it, and head was not
    is_direct: bool = False  # whether most of its samples are on lines that it edits, or that use it
    rivals: list["Suspect"] = field(default_factory=list)  # other edits that lie under its samples

    @property
    def functions(self) -> list[FunctionKey]:
        sides = zip(self.edit.paths, self.edit.parts, strict=True)
        return [(path, part.name) for path, part in sides if part and part.is_function]


class _Step(NamedTuple):
    """A part that refers to an edit, perhaps through others."""

    function: FunctionKey
    part: SourcePart
    needs_a_call: bool  # whether the edit, or a part on the way to it, is a function
    is_compiled: bool  # whether any of those was compiled


def suspects_in(execution: Execution) -> list[Suspect]:
    edits, reach = execution.source_map.edits, execution.reach
    loaded = {path for _, name in execution.loaded for path in edits.sources_of(name)}
    opened = {path for name in reach.opened for path in edits.sources_of(name)} - loaded
    paths = sorted(loaded | opened)
    suspects: dict[Edit, Suspect] = {}
    for edit in edits.to_parts_of(paths):
        module = execution.of(code := (edit.path, UNNAMED))
        if module.is_timed and not edit.part.is_function:  # the import itself is what is timed
            file = edits.to_file(edit.path)
            whole = edits.to_statements(edit.path) if all(file.parts) else file
            suspects[whole] = Suspect(whole, Use.RAN, [code], module.added_weight)
        else:
            suspects[edit] = _suspect(execution, edit, edit.path in opened)
    # The statements of a module that one side lacks all came or went with it.
    lone = [
        edits.to_file(path) for path in paths if path.endswith(".py") and not all(edits.to_file(path).parts)
    ]
    lone_paths = {each.path for each in lone}
    lone = [each for each in lone if each not in suspects]
    kept = [each for each in suspects.values() if each.edit.path not in lone_paths or each.use in SEEN]
    return kept + [Suspect(each, Use.LOADED if execution.lacks_a_side else Use.UNSEEN) for each in lone]


def rebuilt_libraries(execution: Execution) -> list[str]:
    """Those that differ, though no compiled source was edited."""
    edits, change = execution.source_map.edits, execution.source_map.edits.change
    names = sorted({name for _, name in execution.loaded if LIBRARY.fullmatch(name)})
    differing = (each for each in names if differ(change.files, each))
    return [each.rpartition("/")[2] for each in differing if not edits.sources_of(each)]


def _suspect(execution: Execution, edit: Edit, is_only_opened: bool) -> Suspect:
    suspect, part = Suspect(edit, Use.UNSEEN), edit.part
    if edit.is_compiled or edit.is_whole_file:
        suspect.use, suspect.users = Use.LOADED, _compiled_callers(execution, edit)
    elif uses := list(filter(None, (_use_of(execution, each) for each in suspect.functions))):
        suspect.use = min(uses)
    elif part.is_function:
        suspect.use, suspect.users = _use_by_name(execution, edit)
    elif not part.name or is_only_opened or (execution.lacks_a_side and part.is_import):
        suspect.use = Use.LOADED
    elif all(edit.parts) or not part.is_import:  # an import that comes or goes serves another edit
        suspect.use, suspect.users = _use_by_name(execution, edit)
    if is_only_opened and not execution.has_calls:  # by another process, which may have run any of it
        suspect.use = min(suspect.use, Use.POSSIBLE)
    seen_on = {side for each in suspect.functions for side in execution.of(each).sides}
    used_on = seen_on or execution.sides_loading(edit.path)
    suspect.is_only_on_base = used_on == {0} and not execution.is_partial
    suspect.weight = sum(execution.of(each).added_weight for each in {*suspect.functions, *suspect.users})
    return suspect


def _use_of(execution: Execution, function: FunctionKey) -> Use | None:
    seen = execution.of(function)
    if seen.is_timed or not seen.is_traced:
        return Use.RAN if seen.is_timed else None
    return Use.POSSIBLE if execution.reach.is_borrowed else Use.PREPARED if execution.has_calls else Use.RAN


def _use_by_name(execution: Execution, edit: Edit) -> tuple[Use, list[FunctionKey]]:
    """Follows the names that refer to an edit, until they lead to functions that ran.

    A value is used wherever it is named. A function need not have been called, unless a compiler has read
    it, which leaves no trace.
    """
    text = execution.source_map.edits.text_of(1, f"{CHECKOUT}/{edit.path}")
    # Numba keeps no record of some functions that it compiles, such as overloads.
    may_be_untraced = execution.is_partial or bool(edit.part.header and _COMPILERS.search(text))
    starts = [(path, edit.part.name) for path in dict.fromkeys(edit.paths)]
    steps = [_Step(each, edit.part, edit.part.is_function, execution.of(each).is_compiled) for each in starts]
    uses = {each.function: Use.POSSIBLE for each in steps if each.is_compiled}  # perhaps chosen by `getattr`
    visited = set(starts)
    for _ in range(_FARTHEST):
        reached, steps = steps, []
        for step in reached:
            for function, user in execution.users_of(step.function, step.part).items():
                is_compiled = step.is_compiled or execution.of(function).is_compiled
                if function in visited or not user.name:
                    continue
                if user.is_function and (use := _use_of(execution, function)):
                    if not step.needs_a_call or is_compiled:
                        uses[function] = use
                    elif may_be_untraced:
                        uses.setdefault(function, Use.POSSIBLE)
                elif not user.is_function or may_be_untraced or (user.header and execution.has_compiled):
                    visited.add(function)
                    steps.append(_Step(function, user, step.needs_a_call or user.is_function, is_compiled))
                    if execution.of(function).is_compiled:
                        uses[function] = Use.POSSIBLE
    use = min(uses.values(), default=Use.UNSEEN)
    return use, sorted(uses)


def _compiled_callers(execution: Execution, edit: Edit) -> list[FunctionKey]:
    """The functions of its file into which a compiler may have inlined it."""
    if not edit.part.name:
        return []
    parts = (execution.source_map.edits.parts_in(1, f"{CHECKOUT}/{edit.path}") or {}).values()
    names = [edit.part.name]
    for name in names:
        names += [each.name for each in parts if each.name not in ("", *names) and name in each.mentions]
    return [(edit.path, each) for each in names[1:]]
