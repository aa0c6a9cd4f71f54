"""asv.conf.json: a new one, or the plugin and settings added to the text of an existing one."""

import json
import re
from typing import Any

import json5

PLUGIN = ".kernelwatch.asv_plugin"
_LONGEST_LINE = 100
_TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|[{}\[\]:]""", re.DOTALL)


def new_config(
    project: str,
    repo: str,
    subdir: str,
    branch: str,
    suite: str,
    requirements: list[str],
    python: str | None = None,
    suites: dict[str, list[str]] | None = None,
) -> str:
    settings = {"requirements": requirements, "paired_history": True, **(suites or {})}
    config = {
        "version": 1,
        "project": project,
        "repo": repo,
        **({"repo_subdir": subdir} if subdir else {}),
        "branches": [branch],
        "plugins": [PLUGIN],
        "environment_type": "virtualenv",
        **({"pythons": [python]} if python else {}),
        # asv's own command also builds the dependencies, and then cannot tell which wheel to install.
        "build_command": ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"],
        "benchmark_dir": suite,
        "env_dir": ".asv/env",
        "results_dir": ".asv/results",
        "html_dir": ".asv/html",
    }
    lines = [f'  "{key}": {json.dumps(value)}' for key, value in config.items()]
    return "{\n" + ",\n".join([*lines, f'  "kernelwatch": {_laid_out(settings)}']) + "\n}\n"


def _laid_out(settings: dict[str, Any]) -> str:
    line = json.dumps(settings)
    return line if len(line) <= _LONGEST_LINE else json.dumps(settings, indent=2).replace("\n", "\n  ")


def with_settings(text: str, config: dict[str, Any], settings: dict[str, Any]) -> str | None:
    """The text with these among kernelwatch's settings, and all else kept. None if that cannot be done."""
    section, tokens = config.get("kernelwatch", {}), _tokens_of(text)
    if "kernelwatch" in config:
        place, addition = (
            _start_of("kernelwatch", "{", tokens),
            json.dumps(settings)[1:-1] + (", " if section else ""),
        )
    else:
        place, addition = _first_entry(text, tokens, f'"kernelwatch": {json.dumps(settings)}')
    if place is None:
        return None
    edited = text[:place] + addition + text[place:]
    return edited if json5.loads(edited) == config | {"kernelwatch": section | settings} else None


def with_plugin(text: str, config: dict[str, Any]) -> str | None:
    """The text with the plugin inserted and all else kept, comments too. None if that cannot be done."""
    listed = config.get("plugins", [])
    tokens = _tokens_of(text)
    if "plugins" in config:
        place, addition = _start_of("plugins", "[", tokens), f'"{PLUGIN}"' + (", " if listed else "")
    else:
        place, addition = _first_entry(text, tokens, f'"plugins": ["{PLUGIN}"]')
    if place is None or not isinstance(listed, list):
        return None
    edited = text[:place] + addition + text[place:]
    return edited if json5.loads(edited) == config | {"plugins": [PLUGIN, *listed]} else None


def _tokens_of(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if not token[0].startswith("/")]


def _first_entry(text: str, tokens: list[re.Match[str]], entry: str) -> tuple[int, str]:
    indent = re.search(r"\r?\n[ \t]*(?=\S)", text[tokens[0].end() :])
    return tokens[0].end(), f"{indent[0] if indent else ''}{entry},"


def _start_of(key: str, bracket: str, tokens: list[re.Match[str]]) -> int | None:
    depth, words = 0, [token[0].strip("\"'") if len(token[0]) > 3 else token[0] for token in tokens]
    for index, word in enumerate(words):
        if word in ("{", "["):
            depth += 1
        elif word in ("}", "]"):
            depth -= 1
        elif depth == 1 and words[index : index + 3] == [key, ":", bracket]:
            return tokens[index + 2].end()
    return None
