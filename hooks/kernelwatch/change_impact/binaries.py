"""The parts of a compiled library that depend on the folder in which it was built, and not on its code."""

import struct

_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_HEADER = struct.Struct("<40xQ10xHHH")  # the section table's offset, entry size and length; the names' index
_SECTION = struct.Struct("<I20xQQ")  # the name's offset among the names; the section's offset and size
# gcc orders its debugging strings by a hash that includes the folder, and the build ID is a hash of them all.
_DEBUG_SECTIONS = (b".debug_", b".note.gnu.build-id\0")


def without_debug_info(content: bytes) -> bytes:
    """An ELF file with zeros for its debugging information. Any other content is returned as it is."""
    if not content.startswith(_ELF_64_LITTLE_ENDIAN):
        return content
    try:
        table, entry_size, count, names_index = _HEADER.unpack_from(content)
        sections = [_SECTION.unpack_from(content, table + index * entry_size) for index in range(count)]
        _, names, _ = sections[names_index]
    except (struct.error, IndexError, OverflowError):
        return content
    blanked = bytearray(content)
    for name, offset, size in sections:
        if content.startswith(_DEBUG_SECTIONS, names + name) and offset + size <= len(content):
            blanked[offset : offset + size] = bytes(size)
    return bytes(blanked)
