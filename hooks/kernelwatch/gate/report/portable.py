"""Commands and paths as a colleague needs them, on another machine."""

import re

PLACEHOLDER = '_PYTHON"'

# The value is one word of a shell's, as `shlex.quote` writes it.
_INTERPRETER = re.compile(
    r"""(?<= )--(environment|base-env|head-env) (?='?existing:[/~])(?:'[^']*'|"'"|[^\s'"])+"""
)


def portable(command: str) -> str:
    """The command with the Python on the reader's path, or with a variable for each of two."""

    def replacement(match: re.Match[str]) -> str:
        if match[1] == "environment":
            return "--environment existing:python"
        return f'--{match[1]} "existing:${match[1][:4].upper()}{PLACEHOLDER}'

    return _INTERPRETER.sub(replacement, command)


def without_local_folders(source: str) -> str:
    return re.sub(r"^/.*/(?=site-packages/)", ".../", source)
