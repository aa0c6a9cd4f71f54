"""Commits to a package `lib`, explained in this process: with real traces, and with made-up samples."""

import cProfile
import math
import shutil
import subprocess
import sys
from pathlib import Path

from kernelwatch.change_impact.change import Change
from kernelwatch.change_impact.files import Files
from kernelwatch.explain.explanation import ChangeReader
from kernelwatch.explain.profiles import ProfiledCase
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.profiles import CALL_COUNTS, COMPILED_PROGRAMS, STACKS, Frame, Samples
from kernelwatch.model.traces import Reach, Trace
from kernelwatch.verdicts.comparison import Comparison
from kernelwatch.worker.profilers.call_counts import calls_in
from kernelwatch.worker.tracing import tracing


class PullRequest:
    def __init__(self, folder, files):
        self.folder, self.repository = folder, folder / "repository"
        self.repository.mkdir()
        self.git("init", "--initial-branch=main")
        self.base = self.commit("Start", {"lib/__init__.py": ""} | files)

    def git(self, *words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
        done = subprocess.run(command, cwd=self.repository, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self, subject, files):
        """A file's value is its new text, a pair of texts to replace, or None to delete it."""
        for name, text in files.items():
            (path := self.repository / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(text, tuple):
                assert text[0] in path.read_text()
                text = path.read_text().replace(*text)
            path.unlink() if text is None else path.write_bytes(text.encode())
        self.git("add", "--all")
        self.git("commit", "--message", subject)
        return self.git("rev-parse", "HEAD")[:10]

    def build(self):
        commits, files = [self.base, self.git("rev-parse", "HEAD")], []
        for side, commit in enumerate(commits):
            home = self.folder / str(side)
            self.git("worktree", "add", "--detach", str(home / "checkout"), commit)
            shutil.copytree(home / "checkout/lib", self.packages(side) / "lib")
            (home / "suite").mkdir()
            files.append(Files(home / "installed", home / "checkout", home / "suite", self.repository))
        self.change = Change(self.repository, commits, files, ())
        return self

    def packages(self, side):
        return self.folder / f"{side}/installed/site-packages"

    def run(self, side, setup, call):
        """The side's trace, and the calls of its timed statement. Both are None if it fails."""
        trace, names, profile = Trace(), {}, cProfile.Profile(builtins=False)
        sys.path.insert(0, str(self.packages(side)))
        try:
            with tracing(trace, [str(self.folder)]):
                exec(f"{setup}\n{call}", names)
            profile.runctx(call, names, names)
        except ImportError:
            return None, None
        finally:
            del sys.path[0]
            for name in [each for each in sys.modules if each.partition(".")[0] in ("lib", "dep")]:
                del sys.modules[name]
        trace.is_partial = False  # pytest has threads of its own
        return trace, calls_in(profile)

    def frame(self, side, text):
        """The frame of a function at the line that ends with this text, from `function: text`."""
        function, _, ending = text.partition(": ")
        for path in sorted(self.packages(side).rglob("*.py")):
            for number, line in enumerate(path.read_text().splitlines(), 1):
                if ending and line.endswith(ending):
                    return Frame(function, str(path), number)
        assert not ending
        return Frame(function, "")

    def explain(
        self,
        call,
        setup="import lib",
        samples=None,
        ratio=3.0,
        opened=(),
        adjust=None,
        programs=(),
        deadline=math.inf,
        **verdict,
    ):
        """`samples` holds, for each side, a count for each stack, whose frames are joined by ` > `."""
        traces, calls = zip(*(self.run(side, setup, call) for side in (0, 1)), strict=True)
        for side, trace in enumerate(traces if adjust else ()):
            adjust(side, trace)
        figures = {"ratio": ratio, "base_value": 1e-3, "unit": "seconds", "threshold": 0.05}
        case = ProfiledCase(
            Comparison(name="a", **{"verdict": "slower"} | figures | verdict), [], self.change.is_own
        )
        for side, stacks in enumerate(samples or ()):
            counted = {
                tuple(self.frame(side, each) for each in stack.split(" > ")): count
                for stack, count in stacks.items()
            }
            profiles = {CALL_COUNTS: [calls[side]], STACKS: [Samples(counted, 1000, 1000)]}
            profiles[COMPILED_PROGRAMS] = programs[side : side + 1]
            case.measurements = [*case.measurements, Measurement(Case("a", 0), "ok", profiles=profiles)]
        self.explanation = ChangeReader(self.change).explain(case, Reach(traces, opened), [], deadline)
        assert deadline < math.inf or not self.explanation.unexamined
        return [each.text for each in self.explanation.findings]

    def add_file(self, side, name, text=""):
        """Adds a file to one side's build."""
        Path(path := self.packages(side) / name).write_text(text)
        return str(path)
