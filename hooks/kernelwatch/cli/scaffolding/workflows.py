"""The text of the GitHub workflows. Those in kernelwatch's own repository are the default ones."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import jinja2

from kernelwatch.model.errors import BadInputError

TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class WorkflowOptions:
    """Each is a flag of `init`."""

    container: str | None = None
    python: str | None = None
    runner: str | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        for name, text in asdict(self).items():
            # GitHub evaluates an expression even within quotes.
            if text is not None and not (text.strip() and text.isprintable() and "${{" not in text):
                raise BadInputError(f"--{name} takes one line of text without an expression, not {text!r}")


def workflow_files(
    options: WorkflowOptions, folder: str, branch: str, pythons: Sequence[str], names_python: bool = False
) -> dict[str, str]:
    """Each file's text, by its name.

    `folder` holds asv.conf.json, and `names_python` says whether that has the setting `python`. The last of
    `pythons` runs kernelwatch.
    """
    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        block_start_string="<%",  # Jinja's own braces are GitHub's too
        block_end_string="%>",
        variable_start_string="<<",
        variable_end_string=">>",
        line_statement_prefix="%",
        trim_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda text: text.removesuffix("\n"),  # a macro's last line ends where it is used
        undefined=jinja2.StrictUndefined,
    )
    jinja.filters["yaml"] = lambda text: json.dumps(text, ensure_ascii=False)
    jinja.filters["literal"] = lambda text: "'" + text.replace("'", "''") + "'"  # in GitHub's expressions
    values = asdict(options) | {"folder": folder, "branch": branch, "pythons": pythons}
    values["has_own_python"] = bool(options.container or options.python or names_python)
    values["python"] = options.python or ("python3" if options.container and not names_python else None)
    templates = sorted(TEMPLATES.glob("*.yml.jinja"))
    return {each.stem: jinja.get_template(each.name).render(values) for each in templates}
