"""Which folders the measured code may choose, and what a damaged entry counts as."""

from tempfile import mkdtemp

import pytest

from kernelwatch.system.cache_folders import KEPT_FOLDER, PROCESS_PREFIX
from kernelwatch.worker.compile_caches.machine_code import CacheEntry
from kernelwatch.worker.compile_caches.tuning import claim


def test_a_new_temporary_folder_anywhere_compiles_from_cold(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "elsewhere"))
    monkeypatch.setenv(PROCESS_PREFIX, str(tmp_path / "process"))
    fresh = mkdtemp(dir=tmp_path)
    for folder, is_overridden in ((fresh, False), (f"{fresh}/triton", False), (tmp_path / "lasting", True)):
        monkeypatch.setenv("TRITON_CACHE_DIR", str(folder))
        assert claim("TRITON_CACHE_DIR") == is_overridden


@pytest.mark.slow
def test_a_damaged_entry_gives_no_other_code_and_no_error(tmp_path, monkeypatch):
    monkeypatch.setenv(KEPT_FOLDER, str(tmp_path))
    (entry := CacheEntry("key")).keep({"kernel.cubin": b"code"})
    (path,) = tmp_path.rglob("*.zip")
    sound = path.read_bytes()
    for at in range(len(sound)):
        for bit in range(8):
            path.write_bytes(sound[:at] + bytes([sound[at] ^ 1 << bit]) + sound[at + 1 :])
            assert entry.fetch() in ({}, {"kernel.cubin": b"code"})
