"""The environments of a comparison in which base and head each have their own."""

from dataclasses import dataclass

PYTHON = "Python"  # its name among the packages


@dataclass
class PackageChange:
    name: str
    base: str | None  # the version, or None where it is not installed
    head: str | None


@dataclass
class TwoEnvironments:
    base: str  # the value of `-E` that selects it
    head: str
    packages: list[PackageChange] | None = None  # None until both commits are built

    def flags(self) -> list[str]:
        return ["--base-env", self.base, "--head-env", self.head]
