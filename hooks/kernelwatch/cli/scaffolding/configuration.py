"""asv.conf.json: a new one, or the plugin added to the text of an existing one."""

import json
import re
from typing import Any

import json5

PLUGIN = ".kernelwatch.asv_plugin"
_TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|[{}\[\]:]""", re.DOTALL)


def new_config(project: str, repo: str, subdir: str, branch: str, suite: str, requirements: list[str]) -> str:
    config = {
        "version": 1,
        "project": project,
        "repo": repo,
        **({"repo_subdir": subdir} if subdir else {}),
        "branches": [branch],
        "plugins": [PLUGIN],
        "environment_type": "virtualenv",
        # asv's own command also builds the dependencies, and then cannot tell which wheel to install.
        "build_command": ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"],
        "benchmark_dir": suite,
        "env_dir": ".asv/env",
        "results_dir": ".asv/results",
        "html_dir": ".asv/html",
        "kernelwatch": {"requirements": requirements, "paired_history": True},
    }
    return "{\n" + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in config.items()) + "\n}\n"


def with_plugin(text: str, config: dict[str, Any]) -> str | None:
    """The text with the plugin inserted and all else kept, comments too. None if that cannot be done."""
    listed = config.get("plugins", [])
    tokens = [token for token in _TOKEN.finditer(text) if not token[0].startswith("/")]
    if "plugins" in config:
        place, addition = _start_of_plugins(tokens), f'"{PLUGIN}"' + (", " if listed else "")
    else:
        indent = re.search(r"\r?\n[ \t]*(?=\S)", text[tokens[0].end() :])
        place, addition = tokens[0].end(), f'{indent[0] if indent else ""}"plugins": ["{PLUGIN}"],'
    if place is None or not isinstance(listed, list):
        return None
    edited = text[:place] + addition + text[place:]
    return edited if json5.loads(edited) == config | {"plugins": [PLUGIN, *listed]} else None


def _start_of_plugins(tokens: list[re.Match[str]]) -> int | None:
    depth, words = 0, [token[0].strip("\"'") if len(token[0]) > 3 else token[0] for token in tokens]
    for index, word in enumerate(words):
        if word in ("{", "["):
            depth += 1
        elif word in ("}", "]"):
            depth -= 1
        elif depth == 1 and words[index : index + 3] == ["plugins", ":", "["]:
            return tokens[index + 2].end()
    return None
