"""The statement of a PyTorch `Timer`, as a call."""

import ast
import copy
from typing import Any

from kernelwatch.worker.sources.timed_calls.call import PrescribedRounds, TimedCall

# The setup runs once, and the statement at each step, with the same local variables.
_GENERATOR = """
def timed():
    if not (kernelwatch_note := (yield)):
        while True:
            pass
"""


def statement_call(
    setup: str, code: str, namespace: dict[str, Any], read: dict[str, Any], rounds: PrescribedRounds | None
) -> TimedCall:
    """`read` is the part of the namespace that the setup and the statement name."""
    statement, result = _split_result(ast.parse(code).body)
    noting = _Noting().visit(ast.Module(copy.deepcopy(statement), [])).body
    tree: Any = ast.parse(_GENERATOR)
    (function,) = tree.body
    (choice,) = function.body
    choice.body[0].body = [*statement, ast.Expr(ast.Yield(result))]
    function.body = [*ast.parse(setup).body, choice, *noting, ast.Expr(ast.Yield(result))]
    defined: dict[str, Any] = {}
    exec(compile(ast.fix_missing_locations(tree), "<timed statement>", "exec"), namespace, defined)
    next(steps := defined["timed"]())
    variables = {**read, **steps.gi_frame.f_locals}
    return TimedCall(steps.__next__, rounds=rounds, variables=variables, noting_values=steps.send)


def _split_result(statement: list[ast.stmt]) -> tuple[list[ast.stmt], ast.expr | None]:
    last = statement[-1] if statement else None
    if isinstance(last, ast.Expr):
        return statement[:-1], last.value
    if isinstance(last, ast.Assign | ast.AugAssign):
        target = last.targets[0] if isinstance(last, ast.Assign) else last.target
        if isinstance(target, ast.Name):
            return statement, ast.Name(target.id, ast.Load())
    return statement, None


class _Noting(ast.NodeTransformer):
    """Passes the value of each line through `kernelwatch_note`."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Expr | ast.Assign | ast.AnnAssign) and node.value:
            node.value = ast.Call(ast.Name("kernelwatch_note", ast.Load()), [node.value], [])
        elif isinstance(node, ast.Global):  # the timed copy has declared it, which may be done only once
            return ast.Pass()
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            self.generic_visit(node)
        return node
