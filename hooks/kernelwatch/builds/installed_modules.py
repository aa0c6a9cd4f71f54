"""What a build has put into a site-packages folder."""

from collections.abc import Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.utils import canonicalize_name


def modules_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """The top-level modules. A namespace package may continue elsewhere, so its members stand for it."""
    for entry in folder.iterdir():
        name = entry.name if entry.is_dir() else entry.name.partition(".")[0]
        if name.isidentifier() and not name.startswith("__"):
            if entry.is_dir() and not any(entry.glob("__init__.*")):
                yield from modules_in(entry, f"{prefix}{name}.")
            elif entry.is_dir() or entry.suffix in (".py", ".so"):
                yield prefix + name


def project_distributions(folder: Path, project: str) -> list[Distribution]:
    """The project's own distributions in the folder, without its dependencies."""
    installed = list(distributions(path=[str(folder)]))
    named = [each for each in installed if canonicalize_name(each.name) == canonicalize_name(project)]
    return named or [each for each in installed if each.read_text("direct_url.json")]


def project_modules(folder: Path, project: str) -> list[str]:
    names = {each.name for each in project_distributions(folder, project)}
    of_project, of_dependencies = set[str](), set[str]()
    for each in distributions(path=[str(folder)]):
        tops = (file.parts[0].partition(".")[0] for file in each.files or ())
        (of_project if each.name in names else of_dependencies).update(tops)
    return sorted(
        name for name in modules_in(folder) if name.partition(".")[0] not in of_dependencies - of_project
    )
