"""Running a script as `python script.py` would, in two parts, so that forks share its imports."""

import ast
import re
import sys
from itertools import takewhile
from pathlib import Path
from types import CodeType, ModuleType

from kernelwatch.worker.sources.timed_calls.inline_code import tree_of

# What may have to come between imports, and times nothing.
_PREPARES_IMPORTS = re.compile(r"\b(environ|sys\.path|__file__|filterwarnings|matplotlib\.use)\b")
_STANDARD_CALL = re.compile(r"(os|sys|warnings|matplotlib|pathlib|Path|str|dirname|abspath|join)\b")


class Script:
    def __init__(self, root: Path, file: str, arguments: tuple[str, ...]) -> None:
        """Runs the imports with which it starts."""
        path = root / file
        statements = tree_of(str(path)).body
        imports = list(takewhile(_is_about_imports, statements))
        self._former_main = sys.modules["__main__"]  # it must stay alive
        self._module = sys.modules["__main__"] = ModuleType("__main__")
        self._module.__file__, sys.argv = str(path), [str(path), *arguments]
        if any(
            isinstance(each, ast.ImportFrom) and each.level for each in statements
        ):  # as under `python -m`
            self._module.__package__ = ".".join(Path(file).parent.parts)
        else:
            sys.path.insert(0, str(path.parent))
        # The rest is compiled with the imports in sight, since they affect the bytecode of its functions.
        future = [each for each in imports if getattr(each, "module", None) == "__future__"]
        unrun = ast.If(
            ast.Constant(False), [*(each for each in imports if each not in future), ast.Pass()], []
        )
        self._rest = _compiled([*future, unrun, *statements[len(imports) :]], path)
        exec(_compiled(imports, path), vars(self._module))

    def run(self) -> None:
        try:
            exec(self._rest, vars(self._module))
        except SystemExit as ending:
            if ending.code not in (0, None):
                raise


def _is_about_imports(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Try):
        return all(map(_is_about_imports, statement.body))
    if isinstance(statement, ast.Assign | ast.Expr):
        callees = (ast.unparse(each.func) for each in ast.walk(statement) if isinstance(each, ast.Call))
        prepares = _PREPARES_IMPORTS.search(ast.unparse(statement)) and all(
            map(_STANDARD_CALL.match, callees)
        )
        return isinstance(statement.value, ast.Constant) or bool(prepares)
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _compiled(statements: list[ast.stmt], path: Path) -> CodeType:
    return compile(ast.fix_missing_locations(ast.Module(statements, [])), path, "exec", dont_inherit=True)
