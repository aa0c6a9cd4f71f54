"""The parts of a compiled library that depend on the folder in which it was built, and not on its code."""

from io import BytesIO

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"


def without_debug_info(content: bytes) -> bytes:
    """An ELF file with zeros for its debugging information. Any other content is returned as it is."""
    if not content.startswith(_ELF_64_LITTLE_ENDIAN):
        return content
    # These take 50 ms to import, which a project without libraries need not pay.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        sections = list(ELFFile(BytesIO(content)).iter_sections())
    except (ELFError, OverflowError):
        return content
    blanked = bytearray(content)
    for section in sections:
        # gcc orders its debugging strings by a hash that includes the folder, and the build ID hashes them.
        is_debug_info = section.name.startswith(".debug_") or section.name == ".note.gnu.build-id"
        offset, size = section["sh_offset"], section["sh_size"]
        if is_debug_info and offset + size <= len(content):
            blanked[offset : offset + size] = bytes(size)
    return bytes(blanked)
