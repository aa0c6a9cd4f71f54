"""The case sources, and the traits that tell the runner what their cases can do.

`worker/sources` has the code that lists and opens each one's cases.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class SourceTraits:
    folder: str  # in worker/sources
    # Its cases have a workload, a device, a dtype, a size, tags and presets, and are named after those.
    # Other cases have their own harness's names, and are in every preset.
    describes_cases: bool
    checks_results: bool  # against a reference, which gives each case an error series too
    takes_unlisted: bool  # whether a case can be given a size or another value that its suite does not list
    may_use_fixed_paths: bool  # whether two sides' setups and teardowns may write to the same file
    isolates_modules: bool  # whether each module is imported in a worker of its own
    may_time_compilation: bool  # whether a sample may be a first call, which compiles
    stores_paired_samples: (
        bool  # whether `asv continuous` stores its samples; that needs `Catalogue.described`
    )
    prints: bool = False  # whether its harness or its setup prints, so that output says nothing of a time
    digest_digits: int = 16  # a version with this many hexadecimal digits in a row is a hash, not a number


PLAIN_BENCHMARKS = SourceTraits(
    folder="plain",
    describes_cases=False,
    checks_results=False,
    takes_unlisted=False,
    may_use_fixed_paths=True,
    isolates_modules=False,  # as in asv's forkserver
    may_time_compilation=True,
    stores_paired_samples=True,
)
TIMING_CLASSES = SourceTraits(
    folder="timing_classes",
    describes_cases=True,
    checks_results=True,
    takes_unlisted=True,
    may_use_fixed_paths=False,
    isolates_modules=True,
    may_time_compilation=False,
    stores_paired_samples=False,
)
# `load_suites` turns each file into timing classes, whose version is a digest of the file's entry.
YAML_SUITES = replace(TIMING_CLASSES, takes_unlisted=False, digest_digits=8)

PYTEST_TESTS = replace(PLAIN_BENCHMARKS, folder="pytest_tests", isolates_modules=True, prints=True)
TIMER_SCRIPTS = replace(PYTEST_TESTS, folder="timer_scripts")

# Those that find their cases in asv's benchmark folder, in the order of their cases.
CASE_SOURCES = (PLAIN_BENCHMARKS, TIMING_CLASSES, YAML_SUITES)
