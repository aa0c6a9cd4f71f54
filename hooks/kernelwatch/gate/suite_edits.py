"""Telling what a change did to the yardstick: a benchmark, a reference or a tolerance."""

import ast


def edited_aspects(before: str, after: str) -> list[str]:
    """What differs between two versions of a benchmark module, formatting and comments aside."""
    try:
        old, new = _aspects(ast.parse(before)), _aspects(ast.parse(after))
    except (SyntaxError, ValueError):
        return ["benchmark"]
    changed = [aspect for aspect in old if old[aspect] != new[aspect]]
    return [aspect for aspect in changed if aspect != "benchmark"] or changed


def _aspects(module: ast.Module) -> dict[str, list[str]]:
    nodes = list(ast.walk(module))
    assignments = (node for node in nodes if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign))
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef))
    return {
        "tolerance": [text for text in map(ast.unparse, assignments) if "tolerance" in text.casefold()],
        "reference": [ast.dump(node) for node in functions if "reference" in node.name],
        "benchmark": [ast.dump(module)],
    }
