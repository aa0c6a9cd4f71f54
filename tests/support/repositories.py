"""A git repository with a tiny package, for asv to build and measure."""

import json
import subprocess

from asv.results import iter_results

from support.projects import finish, make_project, start, write

# Copying stands in for a build, which would only make the tests slower.
_SITE = "sysconfig.get_path('purelib') + '/toy'"
INSTALL = f"python -c \"import shutil, sysconfig; shutil.copytree('toy', {_SITE})\""
UNINSTALL = f'python -c "import shutil, sysconfig; shutil.rmtree({_SITE}, ignore_errors=True)"'
RIGHT = "def double(x, y):\n    y[:] = 2 * x\n"


def _output_of(process, expected_code):
    result = finish(process)
    assert result.returncode == expected_code, result.stdout + result.stderr
    return result.stdout + result.stderr


class Repository:
    def __init__(self, folder, env_dir):
        self.folder, self._env_dir = folder / "repo", env_dir
        self.home = folder / "home"
        self.home.mkdir()
        write(self.folder / ".gitignore", ".asv\n__pycache__\n")
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.run(
            command, cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout.strip()

    def configure(self, classes, **settings):
        make_project(
            self.folder,
            classes,
            branches=["main"],
            plugins=[".kernelwatch.asv_plugin"],
            environment_type="virtualenv",
            env_dir=str(self._env_dir),
            results_dir=".asv/results",
            html_dir=".asv/html",
            build_command=[],
            install_command=[INSTALL],
            uninstall_command=[UNINSTALL],
            # Probes add a second to each changed case, so only the tests that bear on them ask for them.
            kernelwatch={"requirements": ["numpy"], "probes": False} | settings,
        )

    def commit(self, kernel=RIGHT):
        write(self.folder / "toy/__init__.py", kernel)
        return self.commit_all()

    def commit_all(self):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", f"Change {self.folder}")
        return self.git("rev-parse", "HEAD")

    def start_asv(self, *arguments, **variables):
        return start(self.folder, "asv", *arguments, HOME=self.home, **variables)

    def asv(self, *arguments, expect=0, **variables):
        return _output_of(self.start_asv(*arguments, **variables), expect)

    def kernelwatch(self, *arguments, expect=0, **variables):
        return _output_of(start(self.folder, "kernelwatch", *arguments, HOME=self.home, **variables), expect)

    def report(self):
        return json.loads((self.folder / ".asv/reports/latest.json").read_text())

    def verdicts(self):
        return {case["name"]: case["verdict"] for case in self.report()["cases"]}

    def results(self, folder="results"):
        """By commit, as stock asv reads them."""
        return {result.commit_hash: result for result in iter_results(str(self.folder / ".asv" / folder))}

    def values(self, commit, benchmark, folder="results"):
        result = self.results(folder)[commit]
        return result.get_result_value(f"toy.{benchmark}", result.get_result_params(f"toy.{benchmark}"))

    def stored(self, pattern):
        (path,) = (self.folder / ".asv/results").glob(pattern)
        return json.loads(path.read_text())
