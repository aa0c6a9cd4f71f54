"""The environment variables that a cache is keyed on. Any of them may be read, so nearly all count."""

import re
from collections.abc import Mapping

# With one of these in its key, a cache would never be used twice.
_OF_ONE_RUN = re.compile(
    r"_|OLDPWD|SHLVL|COLUMNS|LINES|TMPDIR|PYTEST_CURRENT_TEST"
    # A login, or a terminal's window.
    r"|SSH_(AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY)|XDG_SESSION_ID|GPG_TTY|TMUX|TMUX_PANE|STY|WINDOWID"
    r"|I?TERM_SESSION_ID|GNOME_TERMINAL_(SCREEN|SERVICE)|VSCODE_(IPC_HOOK_CLI|GIT_IPC_HANDLE)"
    # A job or a step of GitHub Actions, and the service that runs it.
    r"|GITHUB_(ACTION|ENV|OUTPUT|PATH|STATE|STEP_SUMMARY|RUN_(ID|NUMBER|ATTEMPT))|RUNNER_TRACKING_ID"
    r"|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID"
)


def lasting(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables, without those that only name this run, its terminal or its temporary files."""
    return {name: variables[name] for name in sorted(variables) if not _OF_ONE_RUN.fullmatch(name)}
