"""Which of a side's files are opened. Linux's inotify also reports C code and child processes."""

import os
import re
from collections import Counter

from kernelwatch.change_impact.files import CHECKOUT, Files

UNKNOWN = "?"  # in place of a name: the system's queue overflowed, so any file may have been opened

_BYTECODE = re.compile(r"/__pycache__/([^/.]+)\.[^/]*pyc(\.\d+)?$")  # with a number while it is written


class OpenedFiles:
    """Watches a side's folders with inotify. Raises OSError where the system cannot."""

    def __init__(self, files: Files) -> None:
        try:
            from inotify_simple import INotify, flags
        except ImportError:
            raise OSError("only Linux can watch which files are opened") from None
        self._files, self._flags, self._inotify = files, flags, INotify()
        try:
            # inotify merges two OPEN events in a row, unless a CLOSE event lies between them.
            mask = flags.OPEN | flags.CLOSE_NOWRITE
            self._folders = {self._inotify.add_watch(each, mask): each for each in files.folders}
            os.listdir(files.folders[0])  # noqa: PTH208
            if not self._inotify.read(0):
                raise OSError("this file system does not tell which files are opened")
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        self._inotify.close()

    def forget(self) -> None:
        """Discards the events so far, which come from the harness's own reads."""
        self._inotify.read(0)

    def take(self, by_harness: Counter[str]) -> set[str]:
        """The names of what has been opened since `forget`. A folder's name ends in a slash."""
        opened, names = Counter[str](), set[str]()
        for event in self._inotify.read(0):
            if event.mask & self._flags.Q_OVERFLOW:
                return {UNKNOWN}
            if not event.mask & self._flags.OPEN:
                continue
            path = str(self._folders[event.wd] / event.name)
            if not event.mask & self._flags.ISDIR:
                opened[path] += 1
            # The other folders are listed by every import, and a file added to them counts anyway.
            elif (folder := self._files.name_of(path)) and folder.startswith(f"{CHECKOUT}/"):
                names.add(f"{folder}/")
        sources = (_BYTECODE.sub(r"/\1.py", path) for path in opened - by_harness)
        return names | set(filter(None, map(self._files.name_of, sources)))
