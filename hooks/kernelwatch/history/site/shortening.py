"""Numbers and texts at the length that a page needs."""

from kernelwatch.history.regressions.branch import Commit

_LONGEST_TEXT = 300


def rounded(value: float | None) -> float | None:
    return value and float(f"{value:.4g}")


def cut(text: str | None) -> str | None:
    return text if text is None or len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."


def commit_entry(commit: Commit) -> tuple[str, int | None, str | None]:
    return commit.hash, commit.date, cut(commit.subject)
