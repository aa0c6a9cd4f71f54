"""A repository that has tests or scripts, and no asv.conf.json."""

import json

from support.projects import kernelwatch, write
from support.repositories import Repository

PYPROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "toy"
version = "1"
"""


class Unconfigured(Repository):
    def __init__(self, folder, files):
        super().__init__(folder, None)
        (self.folder / ".gitignore").unlink()  # so that any stray file shows
        self.edit(files)
        self.commit_all()

    def edit(self, files):
        for name, text in files.items():
            write(self.folder / name, text)

    def replace(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def records(self, *arguments, **variables):
        """Those of `kernelwatch run`, by the name after the file."""
        out = self.home / "records.json"
        result = kernelwatch(self.folder, "run", "--iters", 3, "--save-json", out, *arguments, **variables)
        assert out.exists(), result.stderr
        return {each["name"].partition("::")[2]: each for each in json.loads(out.read_text())}

    def names(self, *arguments, **variables):
        result = kernelwatch(self.folder, "list", *arguments, **variables)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()[1:]

    def cases(self):
        return {case["name"].partition("::")[2]: case for case in self.report()["cases"]}
