"""The one change that needs no case to run: Markdown and reStructuredText alone, with the same builds."""

import re

from kernelwatch.change_impact.change import Change
from kernelwatch.change_impact.files import CHECKOUT, differ

_PROSE = re.compile(r".*\.(md|rst)")
_PATH_OF_PROSE = rb"""(\.md|\.rst|README)["'](?!["'])"""


def edits_only_prose(change: Change) -> bool:
    """A document that the suite or the package names, as a parser's benchmark might, counts as data."""
    if not change.paths or not all(map(_PROSE.fullmatch, change.paths)):
        return False
    built = {name for files in change.files for name in files.contents if not name.startswith(CHECKOUT)}
    if any(differ(change.files, name) for name in built):
        return False
    folders = {re.escape(path.partition("/")[0]).encode() for path in change.paths}
    named = re.compile(rb"""%b|["'/](%b)["'/]""" % (_PATH_OF_PROSE, b"|".join(folders)))
    return not any(named.search(change.files[1].text_of(name)) for name in built if name.endswith(".py"))
