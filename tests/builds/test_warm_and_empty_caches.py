"""After random edits and variables, warm caches give the verdicts that empty ones do, and the right ones.

Each kernel multiplies by a factor that reaches it by one route, and is right where that is the reference's.
"""

import json
import random
import shutil
import sys

import pytest

from support.projects import finish, write
from support.repositories import Repository

pytestmark = pytest.mark.slow

CLASSES = """
    class _Routed(_Toy):
        params = (["cpu/numba"], ["float64"], ["100"])
        def setup(self, *params):
            super().setup(*params)
            self.kernel = self.require("toy.kernels").load(self.route)

    class InSuite(_Routed):
        def setup(self, *params):
            _Toy.setup(self, *params)
            self.kernel = self.require("benchmarks.own").scale

    class Reference(_Routed):
        route = "constant"
        shares_references = True
        def reference(self, x):
            time.sleep(0.03)  # so that it is worth keeping
            return {"y": self.require("toy.truth").FACTOR * x}
"""
JITTED = """
    import numba
    {}
    @numba.njit(cache=True)
    def scale(x, y):
        for i in range(len(x)):
            y[i] = {} * x[i]
"""
LOADER = """
    import ctypes, importlib, os
    def load(route):
        if route == "constant":
            return lambda x, y: y.__setitem__(..., 2 * x)
        if route not in ("source", "header", "build_variable"):
            return importlib.import_module(f"toy.by_{route}").scale
        factor = getattr(ctypes.CDLL(os.path.dirname(__file__) + "/factors.so"), route)
        return lambda x, y: y.__setitem__(..., factor() * x)
"""
SETUP = """
    import runpy, setuptools.command.build_ext
    macros = [("BUILT", runpy.run_path("tools/flags.py")["FACTOR"])]
    extension = setuptools.Extension("toy.factors", ["toy/factors.c"], define_macros=macros)
    class Build(setuptools.command.build_ext.build_ext):
        def get_ext_filename(self, name):
            return name.replace(".", "/") + ".so"
    setuptools.setup(
        name="toy", version="1", packages=["toy", "common", "loose"], package_data={"toy": ["*.txt"]},
        ext_modules=[extension], cmdclass={"build_ext": Build},
    )
"""
HELPER = "import numba\nfactor = numba.njit(lambda: {})"
IN_COMMITS = ["kernel", "package", "namespace", "data", "source", "header", "reference", "in_suite"]
ON_BOTH_SIDES = ["variable", "build_variable", "ignored", "elsewhere"]
ROUTES = IN_COMMITS + ON_BOTH_SIDES
OWN = ["reference", "in_suite"]  # these have classes of their own


def files_for(factors, elsewhere):
    def reading(path):
        return JITTED.format(f"FACTOR = int(open({path}).read())", "FACTOR")

    functions = {"source": factors["source"], "header": "HEADER", "build_variable": "BUILT"}
    return {
        "setup.py": SETUP,
        "tools/flags.py": "import os\nFACTOR = os.environ['TOY_' + 'BUILT']",
        ".gitignore": ".asv\n__pycache__\nlocal",
        **dict.fromkeys(["toy/__init__.py", "common/__init__.py"], ""),
        "toy/kernels.py": LOADER,
        "toy/by_kernel.py": JITTED.format("", factors["kernel"]),
        "toy/by_package.py": JITTED.format("from common.helper import factor", "factor()"),
        "common/helper.py": HELPER.format(factors["package"]),
        "toy/by_namespace.py": JITTED.format("from loose.helper import factor", "factor()"),
        "loose/helper.py": HELPER.format(factors["namespace"]),
        "toy/by_data.py": reading("__file__.replace('by_data.py', 'factor.txt')"),
        "toy/factor.txt": str(factors["data"]),
        "toy/by_variable.py": JITTED.format("import os; FACTOR = int(os.environ['TOY_FACTOR'])", "FACTOR"),
        "toy/by_ignored.py": reading("__import__('benchmarks').__path__[0] + '/../local/factor'"),
        "local/factor": str(factors["ignored"]),
        "toy/by_elsewhere.py": reading(repr(str(elsewhere))),
        elsewhere: str(factors["elsewhere"]),
        "toy/factors.h": f"#define HEADER {factors['header']}\n",
        "toy/factors.c": '#include "factors.h"\n'
        + "".join(f"int {name}(void) {{ return {value}; }}\n" for name, value in functions.items()),
        "toy/truth.py": f"FACTOR = {factors['reference']}",
        "benchmarks/own.py": JITTED.format("from toy.given import FACTOR", "FACTOR"),
        "toy/given.py": f"FACTOR = {factors['in_suite']}",
    }


def configure(repo):
    classes = [
        f"class By{route}(_Routed): route = workload = {route!r}" for route in ROUTES if route not in OWN
    ]
    repo.configure(CLASSES + "".join(f"\n    {each}" for each in classes), threshold=0.99, threads=1)
    config = repo.folder / "asv.conf.json"
    with_pip = {key: value for key, value in json.loads(config.read_text()).items() if "command" not in key}
    config.write_text(json.dumps(with_pip | {"env_dir": ".asv/env"}))


def copy_without_caches(repo, folder):
    folder.mkdir()
    copy = Repository(folder, None)
    shutil.rmtree(copy.folder)
    shutil.copytree(repo.folder, copy.folder, ignore=shutil.ignore_patterns(".asv", "__pycache__"))
    return copy


def start_the_gate(repo, base, factors):
    variables = {"TOY_FACTOR": factors["variable"], "TOY_BUILT": factors["build_variable"]}
    caches = dict.fromkeys(["KERNELWATCH_CACHE_DIR", "XDG_CACHE_HOME"], repo.home / "cache")
    arguments = ["continuous", "--quick", "-E", f"existing:{sys.executable}", base, "HEAD"]
    return repo.start_asv(*arguments, **caches, **variables)


def outcomes_in(repo):
    """Whether each route is right on base, and on head. The verdicts on times depend on the clock."""

    def outcome(case):
        if case["verdict"] == "wrong":
            return not case["base_fails_too"], False
        is_timed = case["verdict"] in ("identical", "unchanged", "inconclusive", "faster", "slower")
        return (True, True) if is_timed else {"fixed": (False, True)}.get(case["verdict"], case["reason"])

    return {case["name"].partition("_100_")[0]: outcome(case) for case in repo.report()["cases"]}


def deserved(base, head):
    base = base | {route: head[route] for route in ON_BOTH_SIDES}
    return {route: (base[route] == 2, head[route] == 2) for route in ROUTES}


def test_the_gate_gives_the_same_verdicts_from_warm_caches_as_from_empty_ones(repo, tmp_path):
    def commit(factors):
        for name, text in files_for(factors, tmp_path / "elsewhere").items():
            write(repo.folder / name, text)
        return repo.commit_all()

    chance = random.Random(0)
    head = base = {route: chance.choice([2, 3]) for route in ROUTES}
    # Each route is edited at least once after the caches are warm. A second edit undoes the first.
    edits = {
        route: [chance.random() < 0.5, *chance.sample([True, chance.random() < 0.5], 2)] for route in ROUTES
    }
    for route in ON_BOTH_SIDES:  # a new variable rebuilds both commits, which would hide a stale kernel
        edits[route][1:] = ["variable" not in route, "variable" in route]
    configure(repo)
    first = commit(base)
    for step in range(3):
        head = {route: 5 - head[route] if edits[route][step] else head[route] for route in ROUTES}
        commit(head)
        places = [repo, copy_without_caches(repo, tmp_path / str(step))] if step else [repo]
        gates = [start_the_gate(each, first, head) for each in places]
        for place, done in zip(places, list(map(finish, gates)), strict=True):
            assert outcomes_in(place) == deserved(base, head), done.stdout + done.stderr
