"""Compiled files, kept between commands under a key that holds all that they were made from.

An entry is one archive, which appears whole and is only ever copied from. So no lock is needed, a process
may be stopped or killed at any moment, and another may remove any entry.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from uuid import uuid4
from zipfile import ZipFile

from kernelwatch.system.cache_folders import COMMIT_FOLDER, KEPT_FOLDER, MACHINE_CODE_FOLDER, trim

_LARGEST_BYTES = 2**31


class CacheEntry:
    def __init__(self, key: object, is_complete: bool = True) -> None:
        """If the key is not complete, the entry lasts for one commit in one command."""
        folder = (is_complete and os.environ.get(KEPT_FOLDER)) or os.environ[COMMIT_FOLDER]
        self._path = Path(
            folder, MACHINE_CODE_FOLDER, f"{hashlib.sha256(ascii(key).encode()).hexdigest()}.zip"
        )

    def fetch(self) -> dict[str, bytes]:
        """The entry's files by name. Empty if it is missing or damaged."""
        with suppress(Exception), ZipFile(self._path) as archive:  # damage shows as many kinds of error
            files = {name: archive.read(name) for name in archive.namelist()}
            os.utime(self._path)
            return files
        return {}

    def keep(self, files: Mapping[str, bytes]) -> None:
        _make_room(self._path.parent)
        with suppress(OSError):  # a full disk only costs time
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with ZipFile(draft := self._path.with_name(f"{uuid4().hex}.draft"), "w") as archive:
                for name, content in files.items():
                    archive.writestr(name, content)
            draft.replace(self._path)


@lru_cache  # once in each process that compiles
def _make_room(folder: Path) -> None:
    trim(folder, _LARGEST_BYTES)
