"""CuPy and NVIDIA's OpenCL driver key their caches by a source's text, and miss an edit to its headers."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

_INCLUDE = re.compile(r'(?:#\s*(?:include(?:_next)?|import|embed)|__has_include\s*\()\s*["<]([^">]+)[">]')
_BY_A_MACRO = re.compile(r'^\s*#\s*include\s+[^\s"<]', re.MULTILINE)
_FOLDER = re.compile(r"(?:-I|-isystem|-iquote|--(?:system-include|include-path|include-directory))[= ]?")
_FORCED = re.compile(r"(?:-include|--pre-include)[= ]?")


def with_header_digest(source: str, options: Sequence[str]) -> list[str]:
    """The options, plus a macro that changes whenever an included file does."""
    folders = [Path(each) for each in _values_of(_FOLDER, options)]
    forced = "".join(f'#include "{name}"\n' for name in _values_of(_FORCED, options))
    texts, headers = [(Path(), forced + source)], {}
    for beside, text in texts:
        text = text.replace("\\\n", "")
        paths = [folder / name for name in _INCLUDE.findall(text) for folder in (beside, *folders)]
        if _BY_A_MACRO.search(text):  # an include by a macro may name any file in these folders
            searched = [*folders, beside] if beside.name else folders
            paths += [path for folder in searched for path in _under(folder)]
        for path in map(Path.resolve, paths):
            if path not in headers and path.is_file():
                headers[path] = path.read_text(errors="surrogateescape")
                texts.append((path.parent, headers[path]))
    if not headers:
        return list(options)
    digest = hashlib.sha256(ascii([(path.name, text) for path, text in headers.items()]).encode())
    return [*options, f"-DKERNELWATCH_HEADERS=0x{digest.hexdigest()[:16]}"]


def _values_of(flag: re.Pattern[str], options: Sequence[str]) -> list[str]:
    """The values of a flag. OpenCL joins options with spaces, whereas an NVRTC option may contain one."""
    joined = re.findall(rf'(?:^|\s){flag.pattern}\s*(?:"([^"]+)"|(\S+))', " ".join(options))
    whole = [each[match.end() :] for each in options if (match := flag.match(each)) and " " in each]
    return [quoted or bare for quoted, bare in joined] + whole


def _under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if "__pycache__" not in path.parts)
